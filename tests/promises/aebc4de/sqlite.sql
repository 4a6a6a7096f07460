BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE builds (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	state TEXT NOT NULL, 
	project TEXT, 
	version TEXT, 
	source_filename TEXT NOT NULL, 
	source_sha256 TEXT NOT NULL, 
	options JSON NOT NULL, 
	fingerprint TEXT NOT NULL, 
	token_id INTEGER NOT NULL, 
	retry_of INTEGER, 
	created_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	finished_at DOUBLE, 
	CONSTRAINT fk_builds_token_id FOREIGN KEY(token_id) REFERENCES tokens (id)
);
INSERT INTO "builds" VALUES(1,'succeeded','finished','1.0','finished.tar.gz','6f3fa838a89a06f1907a514e9c55d09c23e72f32b735138ba44accfb46f0cd53','{"python": ["3.11"], "archs": ["x86_64"], "levels": ["x86_64_v1", "x86_64_v3"], "test-sources": ["tests"], "test-command": "python -m unittest discover tests", "debug-symbols": true, "environment": "NAME=value", "config-settings": "key=value", "before-build": "true"}','4699f822f97caafd51050c823e6fc37c0e4d2ed8c57ef2ac6c4c361588138eaf',2,NULL,1.79828318805474400522e+09,1.79828318864358067509e+09,1.79828320182875037191e+09);
INSERT INTO "builds" VALUES(2,'failed','failed','1.0','failed.tar.gz','6bc0e7a22ad6bb449749754168f846c7abfbc6a0d73542cc7d30f26d1f9887f7','{"python": ["3.11"], "archs": ["x86_64"], "levels": ["x86_64_v1", "x86_64_v3"], "test-sources": ["tests"], "test-command": "python -m unittest discover tests", "debug-symbols": true, "environment": "NAME=value", "config-settings": "key=value", "before-build": "true"}','a27c2fff77d96c650ad777682a25394afc6c3a5786616f8b8f08d64d1f9df4f8',2,NULL,1.79828320210029721261e+09,1.79828320288996767995e+09,1.79828320463961458201e+09);
INSERT INTO "builds" VALUES(3,'running','interrupted','1.0','interrupted.tar.gz','64967bd76a7053c7d01e278f5111fe3cdfdbca73ff350f41e57d94c6cfff7abf','{"python": ["3.11"], "archs": ["x86_64"], "levels": ["x86_64_v1", "x86_64_v3"], "test-sources": ["tests"], "test-command": "python -m unittest discover tests", "debug-symbols": true, "environment": "NAME=value", "config-settings": "key=value", "before-build": "true"}','3de7ad7404017d2640c81d88a922ac8b4ee4b4abbcb2198458396fb8396db655',2,NULL,1.79828320493254661558e+09,1.79828320567928576475e+09,NULL);
INSERT INTO "builds" VALUES(4,'queued','queued','1.0','queued.tar.gz','d02a561877d25109fbda875c74efaee585084cf22db590e4c761e5dae6044ad5','{"python": ["3.11"], "archs": ["x86_64"], "levels": ["x86_64_v1", "x86_64_v3"], "emulated-tests": false, "benchmark-command": "true"}','5f0c46af4b8e427072781165a7dcba462c9fc85a908bba484d617f9b3a3d0b76',2,NULL,1.79828320581330728528e+09,NULL,NULL);
CREATE TABLE event_batches (
	job_id INTEGER NOT NULL, 
	last_id INTEGER NOT NULL, 
	created_at DOUBLE NOT NULL, 
	events JSON NOT NULL, 
	CONSTRAINT pk_event_batches PRIMARY KEY (job_id, last_id), 
	CONSTRAINT fk_event_batches_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "event_batches" VALUES(1,1,1.79828318864743328091e+09,'[[1798283188.647, "note", "farm", null, "Attempt 1 runs on worker (AMD EPYC)."]]');
INSERT INTO "event_batches" VALUES(1,2,1.79828318887477111819e+09,'[[1798283188.689, "started", "prepare", null, ""]]');
INSERT INTO "event_batches" VALUES(1,5,1.79828319011256790166e+09,'[[1798283189.908, "passed", "prepare", null, ""], [1798283189.911, "started", "compile", "x86_64_v1", ""], [1798283189.915, "started", "compile", "x86_64_v3", ""]]');
INSERT INTO "event_batches" VALUES(1,19,1.79828319242456197745e+09,'[[1798283192.204, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:Repairing finished-1.0-cp311-abi3-manylinux_2_999_x86_64.whl"], [1798283192.205, "log", "compile", "x86_64_v3", "INFO:auditwheel.main_repair:Repairing finished-1.0-cp311-abi3-manylinux_2_999_x86_64.whl"], [1798283192.298, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous filename tags: manylinux_2_999_x86_64"], [1798283192.298, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New filename tags: manylinux_2_999_x86_64, manylinux_2_5_x86_64, manylinux1_x86_64"], [1798283192.298, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous WHEEL info tags: cp311-abi3-linux_x86_64"], [1798283192.298, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New WHEEL info tags: cp311-abi3-manylinux_2_5_x86_64, cp311-abi3-manylinux1_x86_64"], [1798283192.315, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:Previous filename tags: manylinux_2_999_x86_64"], [1798283192.315, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:New filename tags: manylinux_2_999_x86_64, manylinux_2_5_x86_64, manylinux1_x86_64"], [1798283192.315, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:Previous WHEEL info tags: cp311-abi3-linux_x86_64"], [1798283192.315, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:New WHEEL info tags: cp311-abi3-manylinux_2_5_x86_64, cp311-abi3-manylinux1_x86_64"], [1798283192.316, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:"], [1798283192.316, "log", "compile", "x86_64_v1", "Fixed-up wheel written to /tmp/farm-sqlite/cache/projects/finished/work-0/work/level0/repaired/finished-1.0-cp311-abi3-manylinux1_x86_64.manylinux_2_5_x86_64.manylinux_2_999_x86_64.whl"], [1798283192.334, "log", "compile", "x86_64_v3", "INFO:auditwheel.main_repair:"], [1798283192.334, "log", "compile", "x86_64_v3", "Fixed-up wheel written to /tmp/farm-sqlite/cache/projects/finished/work-0/work/level2/repaired/finished-1.0-cp311-abi3-manylinux1_x86_64.manylinux_2_5_x86_64.manylinux_2_999_x86_64.whl"]]');
INSERT INTO "event_batches" VALUES(1,22,1.79828319266539740561e+09,'[[1798283192.435, "passed", "compile", "x86_64_v1", ""], [1798283192.445, "passed", "compile", "x86_64_v3", ""], [1798283192.466, "started", "assemble", null, ""]]');
INSERT INTO "event_batches" VALUES(1,25,1.79828319431541943547e+09,'[[1798283194.22, "passed", "assemble", null, ""], [1798283194.221, "started", "audit", null, ""], [1798283194.244, "passed", "audit", null, ""]]');
INSERT INTO "event_batches" VALUES(1,26,1.79828319453298640252e+09,'[[1798283194.505, "started", "verify", null, ""]]');
INSERT INTO "event_batches" VALUES(1,33,1.79828319475266408923e+09,'[[1798283194.683, "log", "verify", null, "Using Python 3.11.2 environment at: /tmp/farm-sqlite/cache/projects/finished/work-0/testbed/environment"], [1798283194.691, "log", "verify", null, "Resolved 1 package in 3ms"], [1798283194.696, "log", "verify", null, "Prepared 1 package in 8ms"], [1798283194.698, "log", "verify", null, "Installed 1 package in 1ms"], [1798283194.698, "log", "verify", null, " + finished==1.0 (from file:///tmp/farm-sqlite/cache/projects/finished/work-0/inbox/finished-1.0-1-cp311-abi3-manylinux_2_34_x86_64.whl)"], [1798283194.702, "passed", "verify", null, ""], [1798283194.714, "started", "verify", "x86_64_v1", ""]]');
INSERT INTO "event_batches" VALUES(1,41,1.79828319498204445845e+09,'[[1798283194.783, "log", "verify", "x86_64_v1", "Importing finished"], [1798283194.902, "log", "verify", "x86_64_v1", "."], [1798283194.902, "log", "verify", "x86_64_v1", "----------------------------------------------------------------------"], [1798283194.902, "log", "verify", "x86_64_v1", "Ran 1 test in 0.002s"], [1798283194.902, "log", "verify", "x86_64_v1", ""], [1798283194.902, "log", "verify", "x86_64_v1", "OK"], [1798283194.926, "passed", "verify", "x86_64_v1", ""], [1798283194.926, "started", "verify", "x86_64_v3", ""]]');
INSERT INTO "event_batches" VALUES(1,49,1.79828319521268200874e+09,'[[1798283194.999, "log", "verify", "x86_64_v3", "Importing finished"], [1798283195.079, "log", "verify", "x86_64_v3", "."], [1798283195.083, "log", "verify", "x86_64_v3", "----------------------------------------------------------------------"], [1798283195.083, "log", "verify", "x86_64_v3", "Ran 1 test in 0.000s"], [1798283195.083, "log", "verify", "x86_64_v3", ""], [1798283195.083, "log", "verify", "x86_64_v3", "OK"], [1798283195.092, "passed", "verify", "x86_64_v3", ""], [1798283195.092, "started", "emulate", "x86_64_v1", ""]]');
INSERT INTO "event_batches" VALUES(1,50,1.79828319645259237288e+09,'[[1798283196.434, "log", "emulate", "x86_64_v1", "Importing finished"]]');
INSERT INTO "event_batches" VALUES(1,55,1.79828319828670024878e+09,'[[1798283198.143, "log", "emulate", "x86_64_v1", "."], [1798283198.145, "log", "emulate", "x86_64_v1", "----------------------------------------------------------------------"], [1798283198.148, "log", "emulate", "x86_64_v1", "Ran 1 test in 0.007s"], [1798283198.148, "log", "emulate", "x86_64_v1", ""], [1798283198.151, "log", "emulate", "x86_64_v1", "OK"]]');
INSERT INTO "event_batches" VALUES(1,57,1.79828319850749802585e+09,'[[1798283198.301, "passed", "emulate", "x86_64_v1", ""], [1798283198.301, "started", "emulate", "x86_64_v3", ""]]');
INSERT INTO "event_batches" VALUES(1,58,1.79828319992859959604e+09,'[[1798283199.736, "log", "emulate", "x86_64_v3", "Importing finished"]]');
INSERT INTO "event_batches" VALUES(1,63,1.7982832015499126911e+09,'[[1798283201.509, "log", "emulate", "x86_64_v3", "."], [1798283201.51, "log", "emulate", "x86_64_v3", "----------------------------------------------------------------------"], [1798283201.512, "log", "emulate", "x86_64_v3", "Ran 1 test in 0.004s"], [1798283201.512, "log", "emulate", "x86_64_v3", ""], [1798283201.512, "log", "emulate", "x86_64_v3", "OK"]]');
INSERT INTO "event_batches" VALUES(1,64,1.79828320176109409333e+09,'[[1798283201.674, "passed", "emulate", "x86_64_v3", ""]]');
INSERT INTO "event_batches" VALUES(2,1,1.79828320289325070376e+09,'[[1798283202.893, "note", "farm", null, "Attempt 1 runs on worker (AMD EPYC)."]]');
INSERT INTO "event_batches" VALUES(2,2,1.79828320311502766609e+09,'[[1798283202.94, "started", "prepare", null, ""]]');
INSERT INTO "event_batches" VALUES(2,5,1.79828320413383793826e+09,'[[1798283204.008, "passed", "prepare", null, ""], [1798283204.008, "started", "compile", "x86_64_v1", ""], [1798283204.009, "started", "compile", "x86_64_v3", ""]]');
INSERT INTO "event_batches" VALUES(2,35,1.79828320456341791151e+09,'[[1798283204.427, "log", "compile", "x86_64_v3", "module.c:16:2: error: #error this project does not compile"], [1798283204.427, "log", "compile", "x86_64_v3", "   16 | #error this project does not compile"], [1798283204.427, "log", "compile", "x86_64_v3", "      |  ^~~~~"], [1798283204.44, "log", "compile", "x86_64_v1", "module.c:16:2: error: #error this project does not compile"], [1798283204.44, "log", "compile", "x86_64_v1", "   16 | #error this project does not compile"], [1798283204.44, "log", "compile", "x86_64_v1", "      |  ^~~~~"], [1798283204.444, "log", "compile", "x86_64_v3", "Traceback (most recent call last):"], [1798283204.444, "log", "compile", "x86_64_v3", "  File \"/tmp/farm-sqlite/cache/projects/failed/work-0/kit/allwheel_driver/hook.py\", line 30, in <module>"], [1798283204.444, "log", "compile", "x86_64_v3", "    main()"], [1798283204.444, "log", "compile", "x86_64_v3", "  File \"/tmp/farm-sqlite/cache/projects/failed/work-0/kit/allwheel_driver/hook.py\", line 25, in main"], [1798283204.444, "log", "compile", "x86_64_v3", "    result = [] if is_absent else getattr(backend, request[\"hook\"])(*request[\"arguments\"])"], [1798283204.445, "log", "compile", "x86_64_v3", "                                  ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^"], [1798283204.445, "log", "compile", "x86_64_v3", "  File \"/tmp/farm-sqlite/cache/projects/failed/work-0/work/level2/source/backend.py\", line 12, in build_wheel"], [1798283204.445, "log", "compile", "x86_64_v3", "    subprocess.run([\"cc\", \"-shared\", \"-fPIC\", *flags, \"module.c\", \"-o\", binary], check=True)"], [1798283204.447, "log", "compile", "x86_64_v3", "  File \"/usr/lib/python3.11/subprocess.py\", line 571, in run"], [1798283204.447, "log", "compile", "x86_64_v3", "    raise CalledProcessError(retcode, process.args,"], [1798283204.447, "log", "compile", "x86_64_v3", "subprocess.CalledProcessError: Command ''[''cc'', ''-shared'', ''-fPIC'', ''-I/usr/include/python3.11'', ''-DPy_LIMITED_API=0x03090000'', ''module.c'', ''-o'', ''failed.abi3.so'']'' returned non-zero exit status 1."], [1798283204.467, "failed", "compile", "x86_64_v3", ""], [1798283204.467, "log", "compile", "x86_64_v1", "Traceback (most recent call last):"], [1798283204.467, "log", "compile", "x86_64_v1", "  File \"/tmp/farm-sqlite/cache/projects/failed/work-0/kit/allwheel_driver/hook.py\", line 30, in <module>"], [1798283204.467, "log", "compile", "x86_64_v1", "    main()"], [1798283204.468, "log", "compile", "x86_64_v1", "  File \"/tmp/farm-sqlite/cache/projects/failed/work-0/kit/allwheel_driver/hook.py\", line 25, in main"], [1798283204.468, "log", "compile", "x86_64_v1", "    result = [] if is_absent else getattr(backend, request[\"hook\"])(*request[\"arguments\"])"], [1798283204.468, "log", "compile", "x86_64_v1", "                                  ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^"], [1798283204.468, "log", "compile", "x86_64_v1", "  File \"/tmp/farm-sqlite/cache/projects/failed/work-0/work/level0/source/backend.py\", line 12, in build_wheel"], [1798283204.468, "log", "compile", "x86_64_v1", "    subprocess.run([\"cc\", \"-shared\", \"-fPIC\", *flags, \"module.c\", \"-o\", binary], check=True)"], [1798283204.468, "log", "compile", "x86_64_v1", "  File \"/usr/lib/python3.11/subprocess.py\", line 571, in run"], [1798283204.468, "log", "compile", "x86_64_v1", "    raise CalledProcessError(retcode, process.args,"], [1798283204.468, "log", "compile", "x86_64_v1", "subprocess.CalledProcessError: Command ''[''cc'', ''-shared'', ''-fPIC'', ''-I/usr/include/python3.11'', ''-DPy_LIMITED_API=0x03090000'', ''module.c'', ''-o'', ''failed.abi3.so'']'' returned non-zero exit status 1."], [1798283204.486, "failed", "compile", "x86_64_v1", ""]]');
INSERT INTO "event_batches" VALUES(2,36,1.79828320463646864884e+09,'[[1798283204.636, "note", "farm", null, "Failed: the project''s build exited with status 1. Its first error:\nmodule.c:16:2: error: #error this project does not compile"]]');
INSERT INTO "event_batches" VALUES(3,1,1.79828320568091750146e+09,'[[1798283205.681, "note", "farm", null, "Attempt 1 runs on worker (AMD EPYC)."]]');
CREATE TABLE expiries (
	sha256 TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT pk_expiries PRIMARY KEY (sha256)
);
INSERT INTO "expiries" VALUES('6f3fa838a89a06f1907a514e9c55d09c23e72f32b735138ba44accfb46f0cd53',4.95188318807154178625e+09);
INSERT INTO "expiries" VALUES('0439559aea54fa5e58a8ab69ad164a09c636e3576620fe8d8359a717370d2783',4.951883201777656555e+09);
INSERT INTO "expiries" VALUES('9424fb2dcbc5bec6037dd127207f82174ff128297e7b4b353524b30f86333de6',4.95188320179191398618e+09);
INSERT INTO "expiries" VALUES('012bfb5c1274ba445c5287106c14932dbfc4cc51a2c59471bb4cbd0195d114b2',4.95188320180546760577e+09);
INSERT INTO "expiries" VALUES('b17dcf2f4990df7d81ee7a7ea27f40030ec63b0f74eb540ab4d90a16a797f335',4.95188320182207870499e+09);
INSERT INTO "expiries" VALUES('6bc0e7a22ad6bb449749754168f846c7abfbc6a0d73542cc7d30f26d1f9887f7',4.95188320210301494584e+09);
INSERT INTO "expiries" VALUES('64967bd76a7053c7d01e278f5111fe3cdfdbca73ff350f41e57d94c6cfff7abf',4.95188320493536186231e+09);
INSERT INTO "expiries" VALUES('d02a561877d25109fbda875c74efaee585084cf22db590e4c761e5dae6044ad5',4.95188320581599903096e+09);
CREATE TABLE jobs (
	id INTEGER NOT NULL, 
	build_id INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	python TEXT NOT NULL, 
	arch TEXT NOT NULL, 
	options JSON NOT NULL, 
	levels JSON, 
	top_level TEXT, 
	share TEXT NOT NULL, 
	held_back BOOLEAN NOT NULL, 
	tested_wheel TEXT, 
	sent_at DOUBLE, 
	attempts INTEGER NOT NULL, 
	worker_id TEXT, 
	worker_name TEXT, 
	lease TEXT, 
	lease_expires_at DOUBLE, 
	deadline DOUBLE, 
	started_at DOUBLE, 
	finished_at DOUBLE, 
	stages JSON NOT NULL, 
	last_event_id INTEGER NOT NULL, 
	attempt_events INTEGER NOT NULL, 
	attempt_log_size BIGINT NOT NULL, 
	failure JSON, 
	report_sha256 TEXT, 
	CONSTRAINT pk_jobs PRIMARY KEY (id), 
	CONSTRAINT fk_jobs_build_id FOREIGN KEY(build_id) REFERENCES builds (id)
);
INSERT INTO "jobs" VALUES(1,1,'succeeded','3.11','x86_64','{"before-all": "", "before-build": "true", "before-test": "", "environment": "NAME=value", "config-settings": "key=value", "test-command": "python -m unittest discover tests", "test-requires": [], "test-extras": [], "test-groups": [], "test-sources": ["tests"], "package-dir": "", "python": ["3.11"], "levels": ["x86_64_v1", "x86_64_v3"], "archs": ["x86_64"], "image": "", "compare-command": "", "benchmark-command": "", "drop-flags": [], "must-contain": [], "accept-loss": [], "name": "", "version": "", "pgo": false, "fp-contract": false, "debug-symbols": true, "emulated-tests": true, "ship-untested": false, "rebuild": false, "cibuildwheel-image": "", "ignored-cibuildwheel-keys": [], "before-all-was-given": false}','{"shipped": ["x86_64_v1", "x86_64_v3"], "untested": [], "left_out": []}','x86_64_v3','finished',0,NULL,1.79828318808265590665e+09,1,'39ee0270525c','worker',NULL,1.79828324676098775863e+09,1.79829848864358067517e+09,1.79828318864358067509e+09,1.79828320182475161551e+09,'[{"stage": "prepare", "level": null, "state": "passed", "started_at": 1798283188.6886775, "seconds": 1.219, "text": ""}, {"stage": "compile", "level": "x86_64_v1", "state": "passed", "started_at": 1798283189.9107432, "seconds": 2.524, "text": ""}, {"stage": "compile", "level": "x86_64_v3", "state": "passed", "started_at": 1798283189.9149904, "seconds": 2.53, "text": ""}, {"stage": "assemble", "level": null, "state": "passed", "started_at": 1798283192.4656532, "seconds": 1.755, "text": ""}, {"stage": "audit", "level": null, "state": "passed", "started_at": 1798283194.2205737, "seconds": 0.024, "text": ""}, {"stage": "verify", "level": null, "state": "passed", "started_at": 1798283194.5049481, "seconds": 0.197, "text": ""}, {"stage": "verify", "level": "x86_64_v1", "state": "passed", "started_at": 1798283194.7136757, "seconds": 0.212, "text": ""}, {"stage": "verify", "level": "x86_64_v3", "state": "passed", "started_at": 1798283194.92608, "seconds": 0.166, "text": ""}, {"stage": "emulate", "level": "x86_64_v1", "state": "passed", "started_at": 1798283195.0919397, "seconds": 3.209, "text": ""}, {"stage": "emulate", "level": "x86_64_v3", "state": "passed", "started_at": 1798283198.3010514, "seconds": 3.373, "text": ""}]',64,63,4613,NULL,'012bfb5c1274ba445c5287106c14932dbfc4cc51a2c59471bb4cbd0195d114b2');
INSERT INTO "jobs" VALUES(2,2,'failed','3.11','x86_64','{"before-all": "", "before-build": "true", "before-test": "", "environment": "NAME=value", "config-settings": "key=value", "test-command": "python -m unittest discover tests", "test-requires": [], "test-extras": [], "test-groups": [], "test-sources": ["tests"], "package-dir": "", "python": ["3.11"], "levels": ["x86_64_v1", "x86_64_v3"], "archs": ["x86_64"], "image": "", "compare-command": "", "benchmark-command": "", "drop-flags": [], "must-contain": [], "accept-loss": [], "name": "", "version": "", "pgo": false, "fp-contract": false, "debug-symbols": true, "emulated-tests": true, "ship-untested": false, "rebuild": false, "cibuildwheel-image": "", "ignored-cibuildwheel-keys": [], "before-all-was-given": false}','{"shipped": ["x86_64_v1", "x86_64_v3"], "untested": [], "left_out": []}','x86_64_v3','failed',0,NULL,1.79828320210729384427e+09,1,'39ee0270525c','worker',NULL,1.7982832495632362366e+09,1.79829850288996767994e+09,1.79828320288996767995e+09,1.79828320463657641411e+09,'[{"stage": "prepare", "level": null, "state": "passed", "started_at": 1798283202.94009, "seconds": 1.068, "text": ""}, {"stage": "compile", "level": "x86_64_v1", "state": "failed", "started_at": 1798283204.0080345, "seconds": 0.478, "text": ""}, {"stage": "compile", "level": "x86_64_v3", "state": "failed", "started_at": 1798283204.0088527, "seconds": 0.459, "text": ""}]',36,34,3464,'{"cause": "the project''s build exited with status 1. Its first error:\nmodule.c:16:2: error: #error this project does not compile", "stage": "compile", "level": "x86_64_v1", "log_tail": "module.c:16:2: error: #error this project does not compile\n   16 | #error this project does not compile\n      |  ^~~~~\nTraceback (most recent call last):\n  File \"/tmp/farm-sqlite/cache/projects/failed/work-0/kit/allwheel_driver/hook.py\", line 30, in <module>\n    main()\n  File \"/tmp/farm-sqlite/cache/projects/failed/work-0/kit/allwheel_driver/hook.py\", line 25, in main\n    result = [] if is_absent else getattr(backend, request[\"hook\"])(*request[\"arguments\"])\n                                  ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/tmp/farm-sqlite/cache/projects/failed/work-0/work/level0/source/backend.py\", line 12, in build_wheel\n    subprocess.run([\"cc\", \"-shared\", \"-fPIC\", *flags, \"module.c\", \"-o\", binary], check=True)\n  File \"/usr/lib/python3.11/subprocess.py\", line 571, in run\n    raise CalledProcessError(retcode, process.args,\nsubprocess.CalledProcessError: Command ''[''cc'', ''-shared'', ''-fPIC'', ''-I/usr/include/python3.11'', ''-DPy_LIMITED_API=0x03090000'', ''module.c'', ''-o'', ''failed.abi3.so'']'' returned non-zero exit status 1."}',NULL);
INSERT INTO "jobs" VALUES(3,3,'running','3.11','x86_64','{"before-all": "", "before-build": "true", "before-test": "", "environment": "NAME=value", "config-settings": "key=value", "test-command": "python -m unittest discover tests", "test-requires": [], "test-extras": [], "test-groups": [], "test-sources": ["tests"], "package-dir": "", "python": ["3.11"], "levels": ["x86_64_v1", "x86_64_v3"], "archs": ["x86_64"], "image": "", "compare-command": "", "benchmark-command": "", "drop-flags": [], "must-contain": [], "accept-loss": [], "name": "", "version": "", "pgo": false, "fp-contract": false, "debug-symbols": true, "emulated-tests": true, "ship-untested": false, "rebuild": false, "cibuildwheel-image": "", "ignored-cibuildwheel-keys": [], "before-all-was-given": false}','{"shipped": ["x86_64_v1", "x86_64_v3"], "untested": [], "left_out": []}','x86_64_v3','interrupted',0,NULL,1.79828320494138193131e+09,1,'39ee0270525c','worker','7491f983c42ab2b92b26b074cb966668',1.79828325067928576465e+09,1.79829850567928576469e+09,1.79828320567928576475e+09,NULL,'[]',1,0,0,NULL,NULL);
INSERT INTO "jobs" VALUES(4,4,'queued','3.11','x86_64','{"before-all": "", "before-build": "", "before-test": "", "environment": "", "config-settings": "", "test-command": "", "test-requires": [], "test-extras": [], "test-groups": [], "test-sources": [], "package-dir": "", "python": ["3.11"], "levels": ["x86_64_v1", "x86_64_v3"], "archs": ["x86_64"], "image": "", "compare-command": "", "benchmark-command": "true", "drop-flags": [], "must-contain": [], "accept-loss": [], "name": "", "version": "", "pgo": false, "fp-contract": false, "debug-symbols": false, "emulated-tests": false, "ship-untested": false, "rebuild": false, "cibuildwheel-image": "", "ignored-cibuildwheel-keys": [], "before-all-was-given": false}','{"shipped": ["x86_64_v1", "x86_64_v3"], "untested": [], "left_out": []}','x86_64_v3','queued',0,NULL,1.79828320582072019575e+09,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'[]',0,0,0,NULL,NULL);
CREATE TABLE projects (
	name TEXT NOT NULL, 
	CONSTRAINT pk_projects PRIMARY KEY (name)
);
INSERT INTO "projects" VALUES('finished');
CREATE TABLE tokens (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	projects JSON NOT NULL, 
	sha256 TEXT NOT NULL, 
	purpose TEXT, 
	created_at DOUBLE NOT NULL, 
	revoked_at DOUBLE, 
	CONSTRAINT pk_tokens PRIMARY KEY (id), 
	CONSTRAINT uq_tokens_sha256 UNIQUE (sha256)
);
INSERT INTO "tokens" VALUES(1,'first admin','admin','[]','901d2530ff01176e7fc4a669cc3f8e59f3f8488c24fc2a202b68dec87a299ed1','first admin',1.79828318632934260369e+09,NULL);
INSERT INTO "tokens" VALUES(2,'upload','upload','["failed", "finished", "interrupted", "queued"]','9245e043f2cfd2652bcda4fd167d7337ca6637ac40bc45344f7920a6bae162e4',NULL,1.79828318663945937159e+09,NULL);
INSERT INTO "tokens" VALUES(3,'revoked','upload','[]','326c61049665ae69454991942e598b8ae2db762f99911c5481b8dc5f038e00cc',NULL,1.79828318664945673941e+09,1.79828318666076159481e+09);
INSERT INTO "tokens" VALUES(4,'worker','worker','[]','94d012609f7fa827b548a23aa74e0974165cbd1779b4f7e705dfb6c37d249a73',NULL,1.79828318667037701603e+09,NULL);
CREATE TABLE wheels (
	filename TEXT NOT NULL, 
	build_id INTEGER NOT NULL, 
	project TEXT NOT NULL, 
	version TEXT NOT NULL, 
	requires_python TEXT, 
	size BIGINT NOT NULL, 
	sha256 TEXT NOT NULL, 
	metadata_sha256 TEXT NOT NULL, 
	report_sha256 TEXT NOT NULL, 
	symbols_filename TEXT, 
	symbols_sha256 TEXT, 
	published_at DOUBLE, 
	yanked_reason TEXT, 
	CONSTRAINT pk_wheels PRIMARY KEY (filename), 
	CONSTRAINT fk_wheels_build_id FOREIGN KEY(build_id) REFERENCES builds (id)
);
INSERT INTO "wheels" VALUES('finished-1.0-1-cp311-abi3-manylinux_2_34_x86_64.whl',1,'finished','1.0','>=3.9',17875,'0439559aea54fa5e58a8ab69ad164a09c636e3576620fe8d8359a717370d2783','b17dcf2f4990df7d81ee7a7ea27f40030ec63b0f74eb540ab4d90a16a797f335','012bfb5c1274ba445c5287106c14932dbfc4cc51a2c59471bb4cbd0195d114b2','finished-1.0-1-cp311-abi3-manylinux_2_34_x86_64.whl.symbols.tar.gz','9424fb2dcbc5bec6037dd127207f82174ff128297e7b4b353524b30f86333de6',1.79828320182875037191e+09,NULL);
CREATE TABLE workers (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	cpu TEXT NOT NULL, 
	arch TEXT NOT NULL, 
	levels JSON NOT NULL, 
	runner TEXT NOT NULL, 
	time_limit DOUBLE NOT NULL, 
	last_seen_at DOUBLE NOT NULL, 
	stopped BOOLEAN NOT NULL, 
	retired BOOLEAN NOT NULL, 
	CONSTRAINT pk_workers PRIMARY KEY (id)
);
INSERT INTO "workers" VALUES('39ee0270525c','worker','AMD EPYC','x86_64','["x86_64_v1", "x86_64_v2", "x86_64_v3"]','host',14400.0,1.79828320290126848226e+09,0,0);
CREATE INDEX ix_expiries_expires_at ON expiries (expires_at);
CREATE INDEX ix_builds_fingerprint ON builds (fingerprint);
CREATE INDEX ix_builds_project_id ON builds (project, id);
CREATE INDEX ix_builds_project_state_id ON builds (project, state, id);
CREATE INDEX ix_builds_state_id ON builds (state, id);
CREATE INDEX ix_jobs_build_id ON jobs (build_id);
CREATE INDEX ix_jobs_report_sha256 ON jobs (report_sha256);
CREATE INDEX ix_jobs_state_id ON jobs (state, id);
CREATE INDEX ix_wheels_build_id ON wheels (build_id);
CREATE INDEX ix_wheels_metadata_sha256 ON wheels (metadata_sha256);
CREATE INDEX ix_wheels_project ON wheels (project);
CREATE INDEX ix_wheels_sha256 ON wheels (sha256);
CREATE INDEX ix_wheels_symbols_filename ON wheels (symbols_filename);
CREATE INDEX ix_wheels_symbols_sha256 ON wheels (symbols_sha256);
CREATE INDEX ix_event_batches_created_at ON event_batches (created_at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('builds',4);
COMMIT;
