-- An ALTER that is logged in two phases must be applied once, and not at all if it fails.
-- needs: mariadb>=10.8
SET SESSION binlog_alter_two_phase = ON;
CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT);
INSERT INTO t VALUES (1, 1, 2), (2, 1, 3);
ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a;
UPDATE t SET a = a + 10;
EXECUTE IMMEDIATE 'BEGIN NOT ATOMIC DECLARE CONTINUE HANDLER FOR 1062 DO 0; ALTER TABLE t MODIFY a INT AFTER id, ADD UNIQUE (b); END';
INSERT INTO t (id, a, b) VALUES (3, 4, 5);
