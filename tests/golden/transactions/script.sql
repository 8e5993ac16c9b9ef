-- Every shape of transaction: several tables, savepoints, a rollback, compression, XA, and no rows at all.
CREATE TABLE t (id INT PRIMARY KEY, v TEXT);
CREATE TABLE u (id INT PRIMARY KEY);
BEGIN;
INSERT INTO t VALUES (1, 'kept');
INSERT INTO u VALUES (1);
SAVEPOINT `COMMIT`;
UPDATE t SET v = 'undone';
ROLLBACK TO `COMMIT`;
UPDATE u SET id = 2;
COMMIT;
BEGIN;
INSERT INTO t VALUES (2, 'undone');
ROLLBACK;

SET binlog_transaction_compression = ON;
BEGIN;
INSERT INTO t VALUES (3, REPEAT('packed ', 20)), (4, 'packed');
DELETE FROM u;
COMMIT;
SET binlog_transaction_compression = OFF;

XA START 'undone';
INSERT INTO t VALUES (5, 'undone');
XA END 'undone';
XA PREPARE 'undone';
XA START 'kept', 'branch', 7;
INSERT INTO t VALUES (6, 'two phases');
XA END 'kept', 'branch', 7;
XA PREPARE 'kept', 'branch', 7;
INSERT INTO t VALUES (7, 'between');
XA COMMIT 'kept', 'branch', 7;
XA ROLLBACK 'undone';
XA START 'one';
INSERT INTO t VALUES (8, 'one phase');
XA END 'one';
XA COMMIT 'one' ONE PHASE;

SET gtid_next = '11111111-1111-1111-1111-111111111111:tagged:5';
INSERT INTO u VALUES (3);
SET gtid_next = '11111111-1111-1111-1111-111111111111:1';
BEGIN;
COMMIT;
SET gtid_next = 'AUTOMATIC';
INSERT INTO u VALUES (4);
