-- DDL between rows: what gives a new schema, what leads back to an old one, and what flags a table.
CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, e ENUM('x','y') NOT NULL);
INSERT INTO t VALUES (1, 1, 'x');
ALTER TABLE t ADD added TEXT AFTER id;
INSERT INTO t VALUES (2, 'new', 2, 'y');
ALTER TABLE t DROP added;
INSERT INTO t VALUES (3, 3, 'x');
ALTER TABLE t MODIFY n BIGINT NOT NULL, MODIFY e ENUM('x','y','z') NOT NULL;
INSERT INTO t VALUES (4, 5000000000, 'z');
CREATE INDEX by_n ON t (n);

CREATE TABLE filled (id INT PRIMARY KEY);
INSERT INTO filled VALUES (1);
ALTER TABLE filled ADD state INT NOT NULL DEFAULT 7;
INSERT INTO filled (id) VALUES (2);

-- An online schema change, as gh-ost makes it.
CREATE TABLE _filled_gho LIKE filled;
INSERT INTO _filled_gho SELECT * FROM filled;
RENAME TABLE filled TO _filled_del, _filled_gho TO filled;
DROP TABLE _filled_del;
DELETE FROM filled WHERE id = 1;

CREATE TABLE passing (PRIMARY KEY (id)) SELECT id FROM t WHERE id = 1;
DROP TABLE passing;
CREATE DATABASE elsewhere;
CREATE TABLE elsewhere.t (id INT);
INSERT INTO elsewhere.t VALUES (1);
DROP DATABASE elsewhere;
