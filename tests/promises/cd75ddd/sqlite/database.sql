BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0007');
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
	finished_at DOUBLE, workload_filename TEXT, workload_sha256 TEXT, likely_project TEXT, group_id INTEGER, 
	CONSTRAINT fk_builds_token_id FOREIGN KEY(token_id) REFERENCES tokens (id)
);
INSERT INTO "builds" VALUES(1,'succeeded','followed','1.0','followed-1.0.tar.gz','11829d70b02f3f6b1fe06086296d65805aa722680527026e8ced3bd8386f9385','{"name": "followed", "version": "1.0", "test-command": "python -c \"import followed\"", "levels": ["x86_64_v1", "x86_64_v3"], "emulated-tests": false, "must-contain": ["followed.so"], "accept-loss": []}','8453c035e651bb3518ad92c8e992b7098bdb5e3b492b8a212c6033d6a68279e3',1,NULL,1.798791593389529705e+09,1.79879159393292236326e+09,1.79879160770747041709e+09,NULL,NULL,'followed',NULL);
INSERT INTO "builds" VALUES(2,'succeeded','own','1.0','own.tar.gz','66db886a1d73299c7f2c8d0f2db5a7a36f2518443293ac097f6bec8de3f52f13','{"levels": ["x86_64_v1"], "emulated-tests": false, "environment": "LICENCE_KEY=\"not-for-readers\""}','71188b5ef49ab4c5736b703cc27b7aef5f8ee2e7815d772704012d1421c4210a',1,NULL,1.79879160827189564703e+09,1.79879160891031551362e+09,1.79879161780844902995e+09,NULL,NULL,'own',NULL);
INSERT INTO "builds" VALUES(3,'succeeded','followed','1.0','followed-1.0.tar.gz','11829d70b02f3f6b1fe06086296d65805aa722680527026e8ced3bd8386f9385','{"name": "followed", "version": "1.0", "levels": ["x86_64_v1"], "emulated-tests": false, "must-contain": ["followed.so"], "accept-loss": []}','5d7060507cbfd99f7f5535a923f303cc0a7b892fd219ea1872529128de9f5554',1,NULL,1.79879162260185027121e+09,1.79879162311808133128e+09,1.79879163181154942512e+09,NULL,NULL,'followed',1);
CREATE TABLE clock (
	id INTEGER NOT NULL, 
	seconds DOUBLE NOT NULL, 
	CONSTRAINT pk_clock PRIMARY KEY (id)
);
INSERT INTO "clock" VALUES(1,1.79879163294346809381e+09);
CREATE TABLE deliveries (
	build_id INTEGER NOT NULL, 
	attempts INTEGER NOT NULL, 
	due_at DOUBLE NOT NULL, 
	CONSTRAINT pk_deliveries PRIMARY KEY (build_id), 
	CONSTRAINT fk_deliveries_build_id FOREIGN KEY(build_id) REFERENCES builds (id)
);
CREATE TABLE event_batches (
	job_id INTEGER NOT NULL, 
	last_id INTEGER NOT NULL, 
	created_at DOUBLE NOT NULL, 
	events JSON NOT NULL, 
	CONSTRAINT pk_event_batches PRIMARY KEY (job_id, last_id), 
	CONSTRAINT fk_event_batches_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "event_batches" VALUES(1,1,1.79879159393514537809e+09,'[[1798791593.935, "note", "farm", null, "Attempt 1 runs on worker (AMD EPYC)."]]');
INSERT INTO "event_batches" VALUES(1,2,1.79879159416672968862e+09,'[[1798791594.034, "started", "prepare", null, ""]]');
INSERT INTO "event_batches" VALUES(1,5,1.79879159552606606485e+09,'[[1798791595.347, "passed", "prepare", null, ""], [1798791595.348, "started", "compile", "x86_64_v1", ""], [1798791595.353, "started", "compile", "x86_64_v3", ""]]');
INSERT INTO "event_batches" VALUES(1,20,1.79879159693709802627e+09,'[[1798791596.668, "log", "compile", "x86_64_v3", "INFO:auditwheel.main_repair:Repairing followed-1.0-cp311-cp311-manylinux_2_999_x86_64.whl"], [1798791596.725, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:Repairing followed-1.0-cp311-cp311-manylinux_2_999_x86_64.whl"], [1798791596.736, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:Previous filename tags: manylinux_2_999_x86_64"], [1798791596.736, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:New filename tags: manylinux_2_999_x86_64, manylinux_2_5_x86_64, manylinux1_x86_64"], [1798791596.736, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:Previous WHEEL info tags: cp311-cp311-linux_x86_64"], [1798791596.737, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:New WHEEL info tags: cp311-cp311-manylinux_2_5_x86_64, cp311-cp311-manylinux1_x86_64"], [1798791596.752, "log", "compile", "x86_64_v3", "INFO:auditwheel.main_repair:"], [1798791596.752, "log", "compile", "x86_64_v3", "Fixed-up wheel written to /tmp/farm6oy47eay/farm/cache/projects/followed/work-0/work/level2/repaired/followed-1.0-cp311-cp311-manylinux1_x86_64.manylinux_2_5_x86_64.manylinux_2_999_x86_64.whl"], [1798791596.803, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous filename tags: manylinux_2_999_x86_64"], [1798791596.803, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New filename tags: manylinux_2_999_x86_64, manylinux_2_5_x86_64, manylinux1_x86_64"], [1798791596.803, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous WHEEL info tags: cp311-cp311-linux_x86_64"], [1798791596.803, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New WHEEL info tags: cp311-cp311-manylinux_2_5_x86_64, cp311-cp311-manylinux1_x86_64"], [1798791596.804, "passed", "compile", "x86_64_v3", ""], [1798791596.822, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:"], [1798791596.822, "log", "compile", "x86_64_v1", "Fixed-up wheel written to /tmp/farm6oy47eay/farm/cache/projects/followed/work-0/work/level0/repaired/followed-1.0-cp311-cp311-manylinux1_x86_64.manylinux_2_5_x86_64.manylinux_2_999_x86_64.whl"]]');
INSERT INTO "event_batches" VALUES(1,22,1.7987915973464641571e+09,'[[1798791596.93, "passed", "compile", "x86_64_v1", ""], [1798791596.963, "started", "assemble", null, ""]]');
INSERT INTO "event_batches" VALUES(1,26,1798791598.66124,'[[1798791598.507, "passed", "assemble", null, ""], [1798791598.507, "started", "audit", null, ""], [1798791598.546, "passed", "audit", null, ""], [1798791598.546, "started", "verify", null, ""]]');
INSERT INTO "event_batches" VALUES(1,31,1.79879160012522506715e+09,'[[1798791599.437, "log", "verify", null, "Using Python 3.11.7 environment at: /tmp/farm6oy47eay/farm/cache/projects/followed/work-0/testbed/environment"], [1798791599.45, "log", "verify", null, "Resolved 1 package in 10ms"], [1798791599.469, "log", "verify", null, "Prepared 1 package in 16ms"], [1798791599.469, "log", "verify", null, "Installed 1 package in 0.71ms"], [1798791599.469, "log", "verify", null, " + followed==1.0 (from file:///tmp/farm6oy47eay/farm/cache/projects/followed/work-0/inbox/followed-1.0-1-cp311-cp311-manylinux_2_34_x86_64.whl)"]]');
INSERT INTO "event_batches" VALUES(1,35,1.79879160047087097162e+09,'[[1798791600.118, "started", "verify", "x86_64_v1", ""], [1798791600.262, "log", "verify", "x86_64_v1", "Importing followed"], [1798791600.369, "passed", "verify", "x86_64_v1", "tested"], [1798791600.369, "started", "verify", "x86_64_v3", ""]]');
INSERT INTO "event_batches" VALUES(1,39,1.79879160069595980643e+09,'[[1798791600.54, "log", "verify", "x86_64_v3", "Importing followed"], [1798791600.626, "passed", "verify", "x86_64_v3", "tested"], [1798791600.626, "passed", "verify", null, ""], [1798791600.626, "started", "emulate", "x86_64_v1", ""]]');
INSERT INTO "event_batches" VALUES(1,40,1.7987916034117531777e+09,'[[1798791603.337, "log", "emulate", "x86_64_v1", "Importing followed"]]');
INSERT INTO "event_batches" VALUES(1,42,1.79879160380179905888e+09,'[[1798791603.676, "passed", "emulate", "x86_64_v1", "imported"], [1798791603.676, "started", "emulate", "x86_64_v3", ""]]');
INSERT INTO "event_batches" VALUES(1,44,1.79879160737812590596e+09,'[[1798791607.0, "log", "emulate", "x86_64_v3", "Importing followed"], [1798791607.178, "passed", "emulate", "x86_64_v3", "imported"]]');
INSERT INTO "event_batches" VALUES(2,1,1.79879160891514682765e+09,'[[1798791608.915, "note", "farm", null, "Attempt 1 runs on worker (AMD EPYC)."]]');
INSERT INTO "event_batches" VALUES(2,2,1.79879160922000145908e+09,'[[1798791608.995, "started", "prepare", null, ""]]');
INSERT INTO "event_batches" VALUES(2,4,1.79879161093459153178e+09,'[[1798791610.813, "passed", "prepare", null, ""], [1798791610.813, "started", "compile", "x86_64_v1", ""]]');
INSERT INTO "event_batches" VALUES(2,5,1.79879161202634930616e+09,'[[1798791611.977, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:Repairing own-1.0-cp311-cp311-manylinux_2_999_x86_64.whl"]]');
INSERT INTO "event_batches" VALUES(2,13,1.79879161233842229847e+09,'[[1798791612.062, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous filename tags: manylinux_2_999_x86_64"], [1798791612.077, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New filename tags: manylinux_2_999_x86_64, manylinux_2_5_x86_64, manylinux1_x86_64"], [1798791612.077, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous WHEEL info tags: cp311-cp311-linux_x86_64"], [1798791612.077, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New WHEEL info tags: cp311-cp311-manylinux_2_5_x86_64, cp311-cp311-manylinux1_x86_64"], [1798791612.101, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:"], [1798791612.101, "log", "compile", "x86_64_v1", "Fixed-up wheel written to /tmp/farm6oy47eay/farm/cache/projects/own/work-0/work/level0/repaired/own-1.0-cp311-cp311-manylinux1_x86_64.manylinux_2_5_x86_64.manylinux_2_999_x86_64.whl"], [1798791612.189, "passed", "compile", "x86_64_v1", ""], [1798791612.208, "started", "assemble", null, ""]]');
INSERT INTO "event_batches" VALUES(2,17,1.79879161377846360199e+09,'[[1798791613.543, "passed", "assemble", null, ""], [1798791613.543, "started", "audit", null, ""], [1798791613.547, "passed", "audit", null, ""], [1798791613.547, "started", "verify", null, ""]]');
INSERT INTO "event_batches" VALUES(2,22,1.79879161452379536631e+09,'[[1798791614.292, "log", "verify", null, "Using Python 3.11.7 environment at: /tmp/farm6oy47eay/farm/cache/projects/own/work-0/testbed/environment"], [1798791614.3, "log", "verify", null, "Resolved 1 package in 6ms"], [1798791614.311, "log", "verify", null, "Prepared 1 package in 7ms"], [1798791614.312, "log", "verify", null, "Installed 1 package in 1ms"], [1798791614.315, "log", "verify", null, " + own==1.0 (from file:///tmp/farm6oy47eay/farm/cache/projects/own/work-0/inbox/own-1.0-2-cp311-cp311-manylinux_2_34_x86_64.whl)"]]');
INSERT INTO "event_batches" VALUES(2,27,1.79879161508906435969e+09,'[[1798791614.914, "started", "verify", "x86_64_v1", ""], [1798791615.01, "log", "verify", "x86_64_v1", "Importing own"], [1798791615.031, "passed", "verify", "x86_64_v1", "imported"], [1798791615.034, "passed", "verify", null, ""], [1798791615.034, "started", "emulate", "x86_64_v1", ""]]');
INSERT INTO "event_batches" VALUES(2,28,1.79879161712325167654e+09,'[[1798791617.085, "log", "emulate", "x86_64_v1", "Importing own"]]');
INSERT INTO "event_batches" VALUES(2,29,1.79879161735593605039e+09,'[[1798791617.271, "passed", "emulate", "x86_64_v1", "imported"]]');
INSERT INTO "event_batches" VALUES(3,1,1.79879162311903190605e+09,'[[1798791623.119, "note", "farm", null, "Attempt 1 runs on worker (AMD EPYC)."]]');
INSERT INTO "event_batches" VALUES(3,2,1.79879162340719223021e+09,'[[1798791623.251, "started", "prepare", null, ""]]');
INSERT INTO "event_batches" VALUES(3,4,1.79879162505809235572e+09,'[[1798791624.856, "passed", "prepare", null, ""], [1798791624.856, "started", "compile", "x86_64_v1", ""]]');
INSERT INTO "event_batches" VALUES(3,13,1798791626.47046,'[[1798791626.136, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:Repairing followed-1.0-cp311-cp311-manylinux_2_999_x86_64.whl"], [1798791626.227, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous filename tags: manylinux_2_999_x86_64"], [1798791626.23, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New filename tags: manylinux_2_999_x86_64, manylinux_2_5_x86_64, manylinux1_x86_64"], [1798791626.23, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous WHEEL info tags: cp311-cp311-linux_x86_64"], [1798791626.23, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New WHEEL info tags: cp311-cp311-manylinux_2_5_x86_64, cp311-cp311-manylinux1_x86_64"], [1798791626.242, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:"], [1798791626.242, "log", "compile", "x86_64_v1", "Fixed-up wheel written to /tmp/farm6oy47eay/farm/cache/projects/followed/work-0/work/level0/repaired/followed-1.0-cp311-cp311-manylinux1_x86_64.manylinux_2_5_x86_64.manylinux_2_999_x86_64.whl"], [1798791626.331, "passed", "compile", "x86_64_v1", ""], [1798791626.358, "started", "assemble", null, ""]]');
INSERT INTO "event_batches" VALUES(3,17,1.79879162833525657648e+09,'[[1798791628.246, "passed", "assemble", null, ""], [1798791628.246, "started", "audit", null, ""], [1798791628.258, "passed", "audit", null, ""], [1798791628.258, "started", "verify", null, ""]]');
INSERT INTO "event_batches" VALUES(3,22,1.79879162902018928521e+09,'[[1798791628.905, "log", "verify", null, "Using Python 3.11.7 environment at: /tmp/farm6oy47eay/farm/cache/projects/followed/work-0/testbed/environment"], [1798791628.905, "log", "verify", null, "Resolved 1 package in 1ms"], [1798791628.91, "log", "verify", null, "Prepared 1 package in 4ms"], [1798791628.912, "log", "verify", null, "Installed 1 package in 1ms"], [1798791628.912, "log", "verify", null, " + followed==1.0 (from file:///tmp/farm6oy47eay/farm/cache/projects/followed/work-0/inbox/followed-1.0-3-cp311-cp311-manylinux_2_34_x86_64.whl)"]]');
INSERT INTO "event_batches" VALUES(3,27,1.79879162949449729921e+09,'[[1798791629.303, "started", "verify", "x86_64_v1", ""], [1798791629.328, "log", "verify", "x86_64_v1", "Importing followed"], [1798791629.337, "passed", "verify", "x86_64_v1", "imported"], [1798791629.337, "passed", "verify", null, ""], [1798791629.337, "started", "emulate", "x86_64_v1", ""]]');
INSERT INTO "event_batches" VALUES(3,29,1.79879163152687120436e+09,'[[1798791631.348, "log", "emulate", "x86_64_v1", "Importing followed"], [1798791631.491, "passed", "emulate", "x86_64_v1", "imported"]]');
CREATE TABLE expiries (
	sha256 TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT pk_expiries PRIMARY KEY (sha256)
);
INSERT INTO "expiries" VALUES('11829d70b02f3f6b1fe06086296d65805aa722680527026e8ced3bd8386f9385',1801383622.55461);
INSERT INTO "expiries" VALUES('13535e9f1ab33b6e0fb04a807975408d4de61abee1d0e907bbd050f9753c344d',1.80138362257147121433e+09);
INSERT INTO "expiries" VALUES('1b722d61b6cd3d137e94b40ee95b8084b2fa9c4e080b37b4f5aaf5c1121216d4',1.8013836075148568154e+09);
INSERT INTO "expiries" VALUES('666150ac3639e34142a0dcae8dff34a717bce3e6962e14f9c78a0c5d7cd29efb',1.80138360757183456414e+09);
INSERT INTO "expiries" VALUES('ec1ca3606bbae6ec9cd63cbe87dcb922ff63a849654e85d1257c409533372165',1.80138363178107237813e+09);
INSERT INTO "expiries" VALUES('66db886a1d73299c7f2c8d0f2db5a7a36f2518443293ac097f6bec8de3f52f13',1.80138360822433567049e+09);
INSERT INTO "expiries" VALUES('aeebb33abb90a84d16cf8a7edd80e35937bbb6164a2ef07a21fe317717e54267',1.80138361768549489973e+09);
INSERT INTO "expiries" VALUES('5c4af6429d6cfa0764f121bf630a7801b696d42b5e6c22803a2f9afc3727a602',1.80138361773178863525e+09);
INSERT INTO "expiries" VALUES('459d87379e2dad9bcfb8dccafd1a42d15cd7bc8491f3c000b97e30be853f0bea',1.80138361777110409742e+09);
INSERT INTO "expiries" VALUES('9e6404a56313fcc3a87baef56f6a24e14c4b0b5d7cb2a58cc2c1b1fed455fc1d',1.80138363169825863833e+09);
INSERT INTO "expiries" VALUES('dffa24fe05572f11d0a2632b4c2be64083f130d47cba0741ccfb393d32d22136',1.80138363173865723608e+09);
CREATE TABLE followed_releases (
	project TEXT NOT NULL, 
	version TEXT NOT NULL, 
	seen_at DOUBLE NOT NULL, 
	is_pinned BOOLEAN NOT NULL, 
	state TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	attempts INTEGER NOT NULL, 
	retry_at DOUBLE NOT NULL, 
	build_id INTEGER, 
	CONSTRAINT pk_followed_releases PRIMARY KEY (project, version), 
	CONSTRAINT fk_followed_releases_project FOREIGN KEY(project) REFERENCES follows (name), 
	CONSTRAINT fk_followed_releases_build_id FOREIGN KEY(build_id) REFERENCES builds (id)
);
INSERT INTO "followed_releases" VALUES('followed','1.0',1.79879159316212224959e+09,0,'started','',0,0.0,1);
CREATE TABLE follows (
	name TEXT NOT NULL, 
	options JSON NOT NULL, 
	workload_filename TEXT, 
	workload_sha256 TEXT, 
	delay_hours DOUBLE, 
	token_id INTEGER NOT NULL, 
	known_versions JSON NOT NULL, 
	created_at DOUBLE NOT NULL, 
	due_at DOUBLE NOT NULL, 
	checked_at DOUBLE, 
	page_digest TEXT, 
	problem TEXT, 
	CONSTRAINT pk_follows PRIMARY KEY (name), 
	CONSTRAINT fk_follows_token_id FOREIGN KEY(token_id) REFERENCES tokens (id)
);
INSERT INTO "follows" VALUES('followed','{"test-command": "python -c \"import followed\"", "levels": ["x86_64_v1", "x86_64_v3"], "emulated-tests": false}',NULL,NULL,NULL,1,'["1.0"]',1.79879159316212224959e+09,1.79879189316212224954e+09,1.79879159316212224959e+09,'6af43d661c602b231135b94fae961f94d739ca91fd5a2af5d9f8db010fa50cc2',NULL);
CREATE TABLE groups (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	token_id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	sent_at DOUBLE NOT NULL, 
	build_ids JSON NOT NULL, 
	not_sent JSON NOT NULL, 
	skipped INTEGER NOT NULL, 
	CONSTRAINT pk_groups PRIMARY KEY (id), 
	CONSTRAINT uq_groups_token_id_key UNIQUE (token_id, "key")
);
INSERT INTO "groups" VALUES(1,'farm6oy47eay/r.txt',1,'0e2ab22587dd225ac1f10187314e10d19c2007735ba8fe665c13d947bfd26f03',1.79879162269757056236e+09,'[3]','[]',0);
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
	report_sha256 TEXT, reference_filename TEXT, reference_sha256 TEXT, build_tag TEXT, 
	CONSTRAINT pk_jobs PRIMARY KEY (id), 
	CONSTRAINT fk_jobs_build_id FOREIGN KEY(build_id) REFERENCES builds (id)
);
INSERT INTO "jobs" VALUES(1,1,'succeeded','3.11','x86_64','{"system-packages": [], "before-all": "", "before-build": "", "before-test": "", "environment": "", "config-settings": "", "test-command": "python -c \"import followed\"", "test-requires": [], "test-extras": [], "test-groups": [], "test-sources": [], "find-tests": true, "accept-failure": [], "package-dir": "", "python": [], "levels": ["x86_64_v1", "x86_64_v3"], "archs": [], "image": "", "compare-command": "", "benchmark-command": "", "benchmark-requires": [], "workload": "", "drop-flags": [], "keep-baseline": [], "exclude-libraries": [], "must-contain": ["followed.so"], "accept-loss": [], "name": "followed", "version": "1.0", "pgo": false, "tune": false, "tuning": [], "fp-contract": false, "debug-symbols": false, "emulated-tests": false, "ship-untested": false, "recipe": true, "rebuild": false, "cibuildwheel-image": "", "ignored-cibuildwheel-keys": [], "before-all-was-given": false, "applied-recipe": null, "inherited-commands": [], "found-system-packages": [], "cleared": [], "not-followed": {}, "may-find-tests-on-host": false}','{"shipped": ["x86_64_v1", "x86_64_v3"], "untested": [], "left_out": []}','x86_64_v3','followed',0,NULL,1.79879159289249277112e+09,1,'c5bb3fba618b','worker',NULL,1.79879165189404129979e+09,1.79880689289249277116e+09,1.79879159393292236326e+09,1.79879160769636392593e+09,'[{"stage": "prepare", "level": null, "state": "passed", "started_at": 1798791594.0341032, "seconds": 1.313, "text": ""}, {"stage": "compile", "level": "x86_64_v1", "state": "passed", "started_at": 1798791595.347961, "seconds": 1.582, "text": ""}, {"stage": "compile", "level": "x86_64_v3", "state": "passed", "started_at": 1798791595.3528554, "seconds": 1.452, "text": ""}, {"stage": "assemble", "level": null, "state": "passed", "started_at": 1798791596.9632893, "seconds": 1.543, "text": ""}, {"stage": "audit", "level": null, "state": "passed", "started_at": 1798791598.5071654, "seconds": 0.039, "text": ""}, {"stage": "verify", "level": null, "state": "passed", "started_at": 1798791598.5462854, "seconds": 2.08, "text": ""}, {"stage": "verify", "level": "x86_64_v1", "state": "passed", "started_at": 1798791600.1183417, "seconds": 0.251, "text": "tested"}, {"stage": "verify", "level": "x86_64_v3", "state": "passed", "started_at": 1798791600.3692734, "seconds": 0.257, "text": "tested"}, {"stage": "emulate", "level": "x86_64_v1", "state": "passed", "started_at": 1798791600.6263244, "seconds": 3.05, "text": "imported"}, {"stage": "emulate", "level": "x86_64_v3", "state": "passed", "started_at": 1798791603.676348, "seconds": 3.502, "text": "imported"}]',44,43,3509,NULL,'666150ac3639e34142a0dcae8dff34a717bce3e6962e14f9c78a0c5d7cd29efb','followed-1.0-cp311-cp311-manylinux1_x86_64.manylinux_2_5_x86_64.whl','13535e9f1ab33b6e0fb04a807975408d4de61abee1d0e907bbd050f9753c344d',NULL);
INSERT INTO "jobs" VALUES(2,2,'succeeded','3.11','x86_64','{"system-packages": [], "before-all": "", "before-build": "", "before-test": "", "environment": "LICENCE_KEY=\"not-for-readers\"", "config-settings": "", "test-command": "", "test-requires": [], "test-extras": [], "test-groups": [], "test-sources": [], "find-tests": true, "accept-failure": [], "package-dir": "", "python": [], "levels": ["x86_64_v1"], "archs": [], "image": "", "compare-command": "", "benchmark-command": "", "benchmark-requires": [], "workload": "", "drop-flags": [], "keep-baseline": [], "exclude-libraries": [], "must-contain": [], "accept-loss": [], "name": "", "version": "", "pgo": false, "tune": false, "tuning": [], "fp-contract": false, "debug-symbols": false, "emulated-tests": false, "ship-untested": false, "recipe": true, "rebuild": false, "cibuildwheel-image": "", "ignored-cibuildwheel-keys": [], "before-all-was-given": false, "applied-recipe": null, "inherited-commands": [], "found-system-packages": [], "cleared": [], "not-followed": {}, "may-find-tests-on-host": false}','{"shipped": ["x86_64_v1"], "untested": [], "left_out": []}','x86_64_v1','own',0,NULL,1.79879160789221143718e+09,1,'c5bb3fba618b','worker',NULL,1.79879166191017675398e+09,1.79880690789221143717e+09,1.79879160891031551362e+09,1.79879161780064821245e+09,'[{"stage": "prepare", "level": null, "state": "passed", "started_at": 1798791608.9950771, "seconds": 1.818, "text": ""}, {"stage": "compile", "level": "x86_64_v1", "state": "passed", "started_at": 1798791610.8134322, "seconds": 1.376, "text": ""}, {"stage": "assemble", "level": null, "state": "passed", "started_at": 1798791612.2083707, "seconds": 1.334, "text": ""}, {"stage": "audit", "level": null, "state": "passed", "started_at": 1798791613.5430603, "seconds": 0.003, "text": ""}, {"stage": "verify", "level": null, "state": "passed", "started_at": 1798791613.5465713, "seconds": 1.487, "text": ""}, {"stage": "verify", "level": "x86_64_v1", "state": "passed", "started_at": 1798791614.9141335, "seconds": 0.116, "text": "imported"}, {"stage": "emulate", "level": "x86_64_v1", "state": "passed", "started_at": 1798791615.0337033, "seconds": 2.237, "text": "imported"}]',29,28,2133,NULL,'5c4af6429d6cfa0764f121bf630a7801b696d42b5e6c22803a2f9afc3727a602',NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(3,3,'succeeded','3.11','x86_64','{"system-packages": [], "before-all": "", "before-build": "", "before-test": "", "environment": "", "config-settings": "", "test-command": "", "test-requires": [], "test-extras": [], "test-groups": [], "test-sources": [], "find-tests": true, "accept-failure": [], "package-dir": "", "python": [], "levels": ["x86_64_v1"], "archs": [], "image": "", "compare-command": "", "benchmark-command": "", "benchmark-requires": [], "workload": "", "drop-flags": [], "keep-baseline": [], "exclude-libraries": [], "must-contain": ["followed.so"], "accept-loss": [], "name": "followed", "version": "1.0", "pgo": false, "tune": false, "tuning": [], "fp-contract": false, "debug-symbols": false, "emulated-tests": false, "ship-untested": false, "recipe": true, "rebuild": false, "cibuildwheel-image": "", "ignored-cibuildwheel-keys": [], "before-all-was-given": false, "applied-recipe": null, "inherited-commands": [], "found-system-packages": [], "cleared": [], "not-followed": {}, "may-find-tests-on-host": false}','{"shipped": ["x86_64_v1"], "untested": [], "left_out": []}','x86_64_v1','followed',0,NULL,1.79879162191859793664e+09,1,'c5bb3fba618b','worker',NULL,1.79879167593179869651e+09,1.79880692191859793659e+09,1.79879162311808133128e+09,1.79879163180052495003e+09,'[{"stage": "prepare", "level": null, "state": "passed", "started_at": 1798791623.2514217, "seconds": 1.604, "text": ""}, {"stage": "compile", "level": "x86_64_v1", "state": "passed", "started_at": 1798791624.8561716, "seconds": 1.475, "text": ""}, {"stage": "assemble", "level": null, "state": "passed", "started_at": 1798791626.3580542, "seconds": 1.887, "text": ""}, {"stage": "audit", "level": null, "state": "passed", "started_at": 1798791628.2458327, "seconds": 0.012, "text": ""}, {"stage": "verify", "level": null, "state": "passed", "started_at": 1798791628.258262, "seconds": 1.079, "text": ""}, {"stage": "verify", "level": "x86_64_v1", "state": "passed", "started_at": 1798791629.3031275, "seconds": 0.034, "text": "imported"}, {"stage": "emulate", "level": "x86_64_v1", "state": "passed", "started_at": 1798791629.3372397, "seconds": 2.154, "text": "imported"}]',29,28,2178,NULL,'dffa24fe05572f11d0a2632b4c2be64083f130d47cba0741ccfb393d32d22136','followed-1.0-cp311-cp311-manylinux1_x86_64.manylinux_2_5_x86_64.whl','13535e9f1ab33b6e0fb04a807975408d4de61abee1d0e907bbd050f9753c344d',NULL);
CREATE TABLE names (
	name TEXT NOT NULL, 
	private BOOLEAN NOT NULL, 
	CONSTRAINT pk_names PRIMARY KEY (name)
);
INSERT INTO "names" VALUES('reserved',1);
CREATE TABLE origins (
	project TEXT NOT NULL, 
	sha256 TEXT NOT NULL, 
	is_upstream BOOLEAN NOT NULL, 
	CONSTRAINT pk_origins PRIMARY KEY (project, sha256)
);
INSERT INTO "origins" VALUES('followed','11829d70b02f3f6b1fe06086296d65805aa722680527026e8ced3bd8386f9385',1);
INSERT INTO "origins" VALUES('own','66db886a1d73299c7f2c8d0f2db5a7a36f2518443293ac097f6bec8de3f52f13',0);
CREATE TABLE projects (
	name TEXT NOT NULL, 
	CONSTRAINT pk_projects PRIMARY KEY (name)
);
INSERT INTO "projects" VALUES('followed');
INSERT INTO "projects" VALUES('own');
CREATE TABLE services (
	id TEXT NOT NULL, 
	place TEXT NOT NULL, 
	store TEXT NOT NULL, 
	lacks JSON NOT NULL, 
	seen_on_clock DOUBLE NOT NULL, 
	CONSTRAINT pk_services PRIMARY KEY (id)
);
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
INSERT INTO "tokens" VALUES(1,'first admin','admin','[]','901d2530ff01176e7fc4a669cc3f8e59f3f8488c24fc2a202b68dec87a299ed1','first admin',1.79879158619414019583e+09,NULL);
INSERT INTO "tokens" VALUES(2,'worker','worker','[]','7f6a3c40d071926a8d91961343fab9cc8df8dc18952a26cfe26435d615cbad64',NULL,1.79879158666735124586e+09,NULL);
INSERT INTO "tokens" VALUES(3,'upload','upload','["own"]','dd7600fa2451452bdea050b61a4d4eb8f64d33316ca7b19a470c57078053624a',NULL,1.79879159029193639749e+09,NULL);
CREATE TABLE wanted (
	name TEXT NOT NULL, 
	version TEXT NOT NULL, 
	has_wheels BOOLEAN NOT NULL, 
	requests BIGINT NOT NULL, 
	asked_at DOUBLE NOT NULL, 
	CONSTRAINT pk_wanted PRIMARY KEY (name)
);
INSERT INTO "wanted" VALUES('asked','1.0',1,1,1.79879162027147221566e+09);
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
INSERT INTO "wheels" VALUES('followed-1.0-1-cp311-cp311-manylinux_2_34_x86_64.whl',1,'followed','1.0','>=3.9',11115,'1b722d61b6cd3d137e94b40ee95b8084b2fa9c4e080b37b4f5aaf5c1121216d4','ec1ca3606bbae6ec9cd63cbe87dcb922ff63a849654e85d1257c409533372165','666150ac3639e34142a0dcae8dff34a717bce3e6962e14f9c78a0c5d7cd29efb',NULL,NULL,1.79879160770747041709e+09,NULL);
INSERT INTO "wheels" VALUES('own-1.0-2-cp311-cp311-manylinux_2_34_x86_64.whl',2,'own','1.0','>=3.9',9240,'aeebb33abb90a84d16cf8a7edd80e35937bbb6164a2ef07a21fe317717e54267','459d87379e2dad9bcfb8dccafd1a42d15cd7bc8491f3c000b97e30be853f0bea','5c4af6429d6cfa0764f121bf630a7801b696d42b5e6c22803a2f9afc3727a602',NULL,NULL,1.79879161780844902995e+09,'a wrong constant');
INSERT INTO "wheels" VALUES('followed-1.0-3-cp311-cp311-manylinux_2_34_x86_64.whl',3,'followed','1.0','>=3.9',9362,'9e6404a56313fcc3a87baef56f6a24e14c4b0b5d7cb2a58cc2c1b1fed455fc1d','ec1ca3606bbae6ec9cd63cbe87dcb922ff63a849654e85d1257c409533372165','dffa24fe05572f11d0a2632b4c2be64083f130d47cba0741ccfb393d32d22136',NULL,NULL,1.79879163181154942512e+09,NULL);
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
	retired BOOLEAN NOT NULL, seen_on_clock DOUBLE DEFAULT '0' NOT NULL, 
	CONSTRAINT pk_workers PRIMARY KEY (id)
);
INSERT INTO "workers" VALUES('c5bb3fba618b','worker','AMD EPYC','x86_64','["x86_64_v1", "x86_64_v2", "x86_64_v3"]','host',14400.0,1.79879163241733217243e+09,1,0,1.79879163193452286722e+09);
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
CREATE INDEX ix_builds_group_id_id ON builds (group_id, id);
CREATE INDEX ix_builds_likely_project ON builds (likely_project);
CREATE INDEX ix_builds_source_sha256 ON builds (source_sha256);
CREATE INDEX ix_builds_token_id_state ON builds (token_id, state);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('builds',3);
COMMIT;
