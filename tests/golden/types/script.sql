-- Every column type of MySQL 8.4: an ordinary value, an extreme one, and NULL.
CREATE TABLE numbers (id INT PRIMARY KEY, flag TINYINT(1), tiny TINYINT, utiny TINYINT UNSIGNED, small SMALLINT,
  usmall SMALLINT UNSIGNED, medium MEDIUMINT, umedium MEDIUMINT UNSIGNED, plain INT, uint INT UNSIGNED, big BIGINT,
  ubig BIGINT UNSIGNED, single FLOAT, wide DOUBLE, price DECIMAL(9,4), huge DECIMAL(65,30), one_bit BIT(1), bits BIT(17));
INSERT INTO numbers VALUES
  (1, 1, 7, 7, 300, 300, 70000, 70000, 5, 5, 6, 6, 1.5, 0.1, 12.5, 0.3, 1, 0x010203),
  (2, 0, -128, 255, -32768, 65535, -8388608, 16777215, -2147483648, 4294967295, -9223372036854775808,
   9223372036854775807, -1e-45, 1.7976931348623157e308, -0.05,
   -12345678901234567890123456789012345.000000000000000000000000000001, 0, 0);
INSERT INTO numbers (id) VALUES (3);

CREATE TABLE texts (id INT PRIMARY KEY, padded CHAR(5), note VARCHAR(20), latin VARCHAR(9) CHARSET latin1,
  japanese TINYTEXT CHARSET sjis, body MEDIUMTEXT, raw BINARY(4), vary VARBINARY(9), lob BLOB,
  size ENUM('s','m','x l'), members SET('a','b','c'), doc JSON);
INSERT INTO texts VALUES
  (1, 'ab  ', 'Zoë "Z" \\ 🌲', 'é€', 'やま', 'two\nlines\t', 0xFBFF, 0xFBEFFF, 0x00FF00, 'x l', 'a,c',
   '{"b": 1.0, "a": [null, true, "é", 12345678901234567890]}'),
  (2, '', '', '', '', '', '', '', '', 's', '', 'null');
INSERT INTO texts (id) VALUES (3);

CREATE TABLE times (id INT PRIMARY KEY, yr YEAR, day DATE, clock TIME, clock6 TIME(6), dt DATETIME, dt3 DATETIME(3),
  dt6 DATETIME(6), ts TIMESTAMP NULL, ts6 TIMESTAMP(6) NULL);
INSERT INTO times VALUES
  (1, 2024, '2024-02-29', '03:04:05', '03:04:05.678901', '2004-01-02 03:04:05', '2004-01-02 03:04:05.120',
   '2004-01-02 03:04:05.123456', '2004-01-02 03:04:05', '2004-01-02 03:04:05.000001'),
  (2, 1901, '1000-01-01', '00:00:00', '23:59:59.999999', '1969-12-31 23:59:59', '1700-01-01 00:00:00.001',
   '1969-12-31 23:59:59.999999', '1970-01-01 00:00:01', '2038-01-19 03:14:07.999999');
INSERT INTO times (id) VALUES (3);

CREATE TABLE places (id INT PRIMARY KEY, spot POINT, shape GEOMETRY, twice INT AS (id * 2), unseen INT INVISIBLE DEFAULT 4);
INSERT INTO places (id, spot, shape) VALUES
  (1, POINT(1.5, -2), ST_GeomFromText('LINESTRING(0 0,1 1)', 3857)), (2, ST_GeomFromText('POINT(10 120)', 4326), NULL);
