-- Rows and statements that MariaDB logs compressed must come out as the others do.
-- needs: mariadb>=10.2
SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10;
CREATE TABLE t (id INT PRIMARY KEY, s TEXT, u INT UNSIGNED);
INSERT INTO t SELECT seq, CONCAT(REPEAT('é', 300), seq), 4294967295 - seq FROM seq_1_to_900;
ALTER TABLE t ADD e ENUM('x', 'y') FIRST;
UPDATE t SET s = REPEAT('z', 60000), e = 'y' WHERE id = 7;
DELETE FROM t WHERE id > 20;
SET GLOBAL log_bin_compress = OFF;
INSERT INTO t (id) VALUES (0);
