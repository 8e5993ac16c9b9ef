-- MariaDB logs a VECTOR as a binary string, and it must still be published as its floats.
-- needs: mariadb>=11.7
CREATE TABLE t (id INT PRIMARY KEY, v VECTOR(3) NOT NULL, l VARCHAR(5) CHARSET latin1, big VECTOR(300), VECTOR INDEX (v));
INSERT INTO t VALUES (1, VEC_FromText('[0.1, -2.5, 3e10]'), 'é', VEC_FromText(CONCAT('[', REPEAT('0.5,', 299), '0]'))), (2, VEC_FromText('[7, 0, 0]'), '€', NULL);
UPDATE t SET v = VEC_FromText('[1, 0, 0]') WHERE id = 1;
