-- A unique index on a long value adds a hidden column to each row image, which must be left out.
-- needs: mariadb>=10.4
CREATE TABLE t (id INT PRIMARY KEY, body TEXT, u BIGINT UNSIGNED, UNIQUE (body), UNIQUE (u) USING HASH);
INSERT INTO t VALUES (1, 'one', 18446744073709551615), (2, NULL, NULL);
ALTER TABLE t ADD last BIGINT, DROP INDEX u;
INSERT INTO t VALUES (3, 'three', 3, -3);
ALTER TABLE t DROP INDEX body;
UPDATE t SET last = -9;
CREATE TABLE keyless (body TEXT NOT NULL, n INT, UNIQUE (body));
INSERT INTO keyless VALUES ('a', 1), ('b', 2);
UPDATE keyless SET n = 3 WHERE body = 'a';
