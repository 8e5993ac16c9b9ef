-- MariaDB can log rows before the ROLLBACK or ROLLBACK TO that undoes them, and those must never be published.
-- needs: mariadb>=10.2
CREATE TABLE t (id INT PRIMARY KEY, v TEXT);
CREATE TABLE at_once (id INT PRIMARY KEY) ENGINE = MyISAM;
INSERT INTO t VALUES (1, 'kept');
BEGIN;
INSERT INTO t VALUES (2, 'undone');
CREATE TEMPORARY TABLE scratch (n INT);
UPDATE t SET v = 'undone';
ROLLBACK;
BEGIN;
INSERT INTO t VALUES (3, 'kept');
SAVEPOINT outer_one;
INSERT INTO t VALUES (4, 'undone');
SAVEPOINT `inner ``one`;
INSERT INTO t SELECT seq, REPEAT('undone', 500) FROM seq_100_to_700;
INSERT INTO at_once VALUES (1);
ROLLBACK TO `inner ``one`;
DELETE FROM t WHERE id = 1;
ROLLBACK TO OUTER_ONE;
INSERT INTO t VALUES (5, 'kept');
COMMIT;
XA START 'mariadb-undone';
INSERT INTO t VALUES (6, 'undone');
XA END 'mariadb-undone';
XA PREPARE 'mariadb-undone';
XA ROLLBACK 'mariadb-undone';
DROP TEMPORARY TABLE scratch;
