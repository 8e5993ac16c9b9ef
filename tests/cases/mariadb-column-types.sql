-- MariaDB logs its own types as plain strings with their last zeros cut, and a shape takes a charset slot that later text must account for.
-- needs: mariadb>=10.10
CREATE TABLE t (id UUID PRIMARY KEY, v4 INET4, v6 INET6, g POINT, l VARCHAR(5) CHARSET latin1, j JSON, plain BINARY(16),
 vc VARCHAR(255) COMPRESSED CHARSET latin1, tc TEXT COMPRESSED, bc BLOB COMPRESSED, u VARCHAR(5) COLLATE utf8mb4_uca1400_ai_ci,
 n CHAR(5) COLLATE latin1_swedish_nopad_ci, y YEAR, last INT UNSIGNED);
INSERT INTO t VALUES
 ('6ccd780c-baba-1026-9564-5b8c656024db', '10.0.0.0', '2001:db8::', POINT(1, 2), 'é', '{"b":  1.0, "a": [ ]}', x'01', REPEAT('é', 255),
  REPEAT('🌲', 5000), REPEAT(x'00ff', 9000), '🌲', 'é ', 2155, 4294967295),
 ('00000000-0000-0000-0000-000000000000', '0.0.0.0', '::', NULL, '', 'null', x'', '', '', '', '', '', 0, 0),
 ('123e4567-e89b-42d3-a456-000000000000', '255.255.255.255', '::ffff:1.2.3.4', NULL, NULL, NULL, NULL, 'short', 'short', x'00', NULL, NULL, NULL, NULL),
 ('ffffffff-ffff-ffff-ffff-ffffffffffff', NULL, '::1.2.3.4', NULL, NULL, '"é"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
 ('00000001-0000-1000-8000-000000000002', NULL, '1:0:1:1:1:1:1:1', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
SET SESSION column_compression_zlib_wrap = ON;
UPDATE t SET tc = REPEAT('wrapped', 90), v6 = '1:0:0:1:0:0:0:1' WHERE v4 = '0.0.0.0';
