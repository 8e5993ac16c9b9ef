-- An outbox: its inserts are events, and its updates and deletes are not.
CREATE TABLE outbox (id CHAR(4) PRIMARY KEY, aggregatetype VARCHAR(20) NOT NULL, aggregateid VARCHAR(20) NOT NULL,
  type VARCHAR(20), payload TEXT, bytes BLOB, part INT NOT NULL, at DATETIME(3) NOT NULL);
INSERT INTO outbox VALUES
  ('e1', 'orders', 'o1', 'paid', '{"n": 1, "a": [1, 2], "z": null, "o": {"s": "x"}}', 0xFF01, 1, '2004-01-02 03:04:05.678'),
  ('e2', 'users', 'u1', NULL, 'not json', NULL, 0, '2004-01-03'),
  ('e3', 'orders', 'o1', 'gone', NULL, 0x02, 1, '2004-01-04');
UPDATE outbox SET type = 'late' WHERE id = 'e1';
DELETE FROM outbox WHERE id = 'e2';
