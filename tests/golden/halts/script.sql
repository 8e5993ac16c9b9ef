-- Each table has a good row, a fault, and another good row. Each connector captures one table.
SET sql_mode = '';
CREATE TABLE dates (id INT PRIMARY KEY, day DATE NOT NULL);
INSERT INTO dates VALUES (1, '2004-01-02');
INSERT INTO dates VALUES (2, '2004-01-03'), (3, '0000-00-00');
INSERT INTO dates VALUES (4, '2004-01-04');

CREATE TABLE rescaled (id INT PRIMARY KEY, price DECIMAL(6,2));
INSERT INTO rescaled VALUES (1, 1.25);
ALTER TABLE rescaled MODIFY price DECIMAL(8,4);
INSERT INTO rescaled VALUES (2, 1.2345);

CREATE TABLE rekeyed (id INT PRIMARY KEY, part INT NOT NULL);
INSERT INTO rekeyed VALUES (1, 0);
ALTER TABLE rekeyed DROP PRIMARY KEY, ADD PRIMARY KEY (id, part);
INSERT INTO rekeyed VALUES (2, 0);

CREATE TABLE partial (id INT PRIMARY KEY, a INT, b INT);
INSERT INTO partial VALUES (1, 1, 1);
SET binlog_row_image = MINIMAL;
UPDATE partial SET a = 2;
SET binlog_row_image = FULL;
INSERT INTO partial VALUES (2, 2, 2);
