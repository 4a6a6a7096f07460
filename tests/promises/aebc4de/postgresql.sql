SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.builds (
    id integer NOT NULL,
    state text NOT NULL,
    project text,
    version text,
    source_filename text NOT NULL,
    source_sha256 text NOT NULL,
    options json NOT NULL,
    fingerprint text NOT NULL,
    token_id integer NOT NULL,
    retry_of integer,
    created_at double precision NOT NULL,
    started_at double precision,
    finished_at double precision
);
CREATE SEQUENCE public.builds_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.builds_id_seq OWNED BY public.builds.id;
CREATE TABLE public.event_batches (
    job_id integer NOT NULL,
    last_id integer NOT NULL,
    created_at double precision NOT NULL,
    events json NOT NULL
);
CREATE TABLE public.expiries (
    sha256 text NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.jobs (
    id integer NOT NULL,
    build_id integer NOT NULL,
    state text NOT NULL,
    python text NOT NULL,
    arch text NOT NULL,
    options json NOT NULL,
    levels json,
    top_level text,
    share text NOT NULL,
    held_back boolean NOT NULL,
    tested_wheel text,
    sent_at double precision,
    attempts integer NOT NULL,
    worker_id text,
    worker_name text,
    lease text,
    lease_expires_at double precision,
    deadline double precision,
    started_at double precision,
    finished_at double precision,
    stages json NOT NULL,
    last_event_id integer NOT NULL,
    attempt_events integer NOT NULL,
    attempt_log_size bigint NOT NULL,
    failure json,
    report_sha256 text
);
CREATE SEQUENCE public.jobs_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.jobs_id_seq OWNED BY public.jobs.id;
CREATE TABLE public.projects (
    name text NOT NULL
);
CREATE TABLE public.tokens (
    id integer NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    projects json NOT NULL,
    sha256 text NOT NULL,
    purpose text,
    created_at double precision NOT NULL,
    revoked_at double precision
);
CREATE SEQUENCE public.tokens_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.tokens_id_seq OWNED BY public.tokens.id;
CREATE TABLE public.wheels (
    filename text NOT NULL,
    build_id integer NOT NULL,
    project text NOT NULL,
    version text NOT NULL,
    requires_python text,
    size bigint NOT NULL,
    sha256 text NOT NULL,
    metadata_sha256 text NOT NULL,
    report_sha256 text NOT NULL,
    symbols_filename text,
    symbols_sha256 text,
    published_at double precision,
    yanked_reason text
);
CREATE TABLE public.workers (
    id text NOT NULL,
    name text NOT NULL,
    cpu text NOT NULL,
    arch text NOT NULL,
    levels json NOT NULL,
    runner text NOT NULL,
    time_limit double precision NOT NULL,
    last_seen_at double precision NOT NULL,
    stopped boolean NOT NULL,
    retired boolean NOT NULL
);
ALTER TABLE ONLY public.builds ALTER COLUMN id SET DEFAULT nextval('public.builds_id_seq'::regclass);
ALTER TABLE ONLY public.jobs ALTER COLUMN id SET DEFAULT nextval('public.jobs_id_seq'::regclass);
ALTER TABLE ONLY public.tokens ALTER COLUMN id SET DEFAULT nextval('public.tokens_id_seq'::regclass);
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.builds VALUES (1, 'succeeded', 'finished', '1.0', 'finished.tar.gz', 'c95cde6cabe90a1cc04e92b9da937543bd9cb42149364c91fd66640c98509370', '{"python": ["3.11"], "archs": ["x86_64"], "levels": ["x86_64_v1", "x86_64_v3"], "test-sources": ["tests"], "test-command": "python -m unittest discover tests", "debug-symbols": true, "environment": "NAME=value", "config-settings": "key=value", "before-build": "true"}', 'abd335237853633c98233533bee1e00208d0ff5e4008cd52c06427f062412535', 2, NULL, 1798283189.8293018, 1798283190.4662647, 1798283201.4097054);
INSERT INTO public.builds VALUES (2, 'failed', 'failed', '1.0', 'failed.tar.gz', 'b864502ce76fc4bf0afbe9af4dd0878d979ddf5aeab98ae09d9acc2f5c8cc6bd', '{"python": ["3.11"], "archs": ["x86_64"], "levels": ["x86_64_v1", "x86_64_v3"], "test-sources": ["tests"], "test-command": "python -m unittest discover tests", "debug-symbols": true, "environment": "NAME=value", "config-settings": "key=value", "before-build": "true"}', 'f11a83018ef10e40c9177266b689bc468e061e89662da75f84f82125ba38f2b5', 2, NULL, 1798283201.6480439, 1798283202.496816, 1798283204.3354182);
INSERT INTO public.builds VALUES (3, 'running', 'interrupted', '1.0', 'interrupted.tar.gz', '64967bd76a7053c7d01e278f5111fe3cdfdbca73ff350f41e57d94c6cfff7abf', '{"python": ["3.11"], "archs": ["x86_64"], "levels": ["x86_64_v1", "x86_64_v3"], "test-sources": ["tests"], "test-command": "python -m unittest discover tests", "debug-symbols": true, "environment": "NAME=value", "config-settings": "key=value", "before-build": "true"}', '3de7ad7404017d2640c81d88a922ac8b4ee4b4abbcb2198458396fb8396db655', 2, NULL, 1798283204.5265296, 1798283205.4079967, NULL);
INSERT INTO public.builds VALUES (4, 'queued', 'queued', '1.0', 'queued.tar.gz', 'd02a561877d25109fbda875c74efaee585084cf22db590e4c761e5dae6044ad5', '{"python": ["3.11"], "archs": ["x86_64"], "levels": ["x86_64_v1", "x86_64_v3"], "emulated-tests": false, "benchmark-command": "true"}', '5f0c46af4b8e427072781165a7dcba462c9fc85a908bba484d617f9b3a3d0b76', 2, NULL, 1798283205.574164, NULL, NULL);
INSERT INTO public.event_batches VALUES (1, 1, 1798283190.4710846, '[[1798283190.471, "note", "farm", null, "Attempt 1 runs on worker (AMD EPYC)."]]');
INSERT INTO public.event_batches VALUES (1, 2, 1798283190.7249742, '[[1798283190.516, "started", "prepare", null, ""]]');
INSERT INTO public.event_batches VALUES (1, 5, 1798283191.9874926, '[[1798283191.916, "passed", "prepare", null, ""], [1798283191.919, "started", "compile", "x86_64_v1", ""], [1798283191.92, "started", "compile", "x86_64_v3", ""]]');
INSERT INTO public.event_batches VALUES (1, 6, 1798283194.0326495, '[[1798283194.01, "log", "compile", "x86_64_v3", "INFO:auditwheel.main_repair:Repairing finished-1.0-cp311-abi3-manylinux_2_999_x86_64.whl"]]');
INSERT INTO public.event_batches VALUES (1, 22, 1798283194.2822912, '[[1798283194.018, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:Repairing finished-1.0-cp311-abi3-manylinux_2_999_x86_64.whl"], [1798283194.07, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous filename tags: manylinux_2_999_x86_64"], [1798283194.07, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New filename tags: manylinux_2_999_x86_64, manylinux_2_5_x86_64, manylinux1_x86_64"], [1798283194.07, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous WHEEL info tags: cp311-abi3-linux_x86_64"], [1798283194.07, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New WHEEL info tags: cp311-abi3-manylinux_2_5_x86_64, cp311-abi3-manylinux1_x86_64"], [1798283194.088, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:"], [1798283194.088, "log", "compile", "x86_64_v1", "Fixed-up wheel written to /tmp/farm-postgresql/cache/projects/finished/work-0/work/level0/repaired/finished-1.0-cp311-abi3-manylinux1_x86_64.manylinux_2_5_x86_64.manylinux_2_999_x86_64.whl"], [1798283194.098, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:Previous filename tags: manylinux_2_999_x86_64"], [1798283194.098, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:New filename tags: manylinux_2_999_x86_64, manylinux_2_5_x86_64, manylinux1_x86_64"], [1798283194.099, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:Previous WHEEL info tags: cp311-abi3-linux_x86_64"], [1798283194.099, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:New WHEEL info tags: cp311-abi3-manylinux_2_5_x86_64, cp311-abi3-manylinux1_x86_64"], [1798283194.107, "log", "compile", "x86_64_v3", "INFO:auditwheel.main_repair:"], [1798283194.107, "log", "compile", "x86_64_v3", "Fixed-up wheel written to /tmp/farm-postgresql/cache/projects/finished/work-0/work/level2/repaired/finished-1.0-cp311-abi3-manylinux1_x86_64.manylinux_2_5_x86_64.manylinux_2_999_x86_64.whl"], [1798283194.139, "passed", "compile", "x86_64_v1", ""], [1798283194.161, "passed", "compile", "x86_64_v3", ""], [1798283194.173, "started", "assemble", null, ""]]');
INSERT INTO public.event_batches VALUES (1, 25, 1798283194.7215838, '[[1798283194.606, "passed", "assemble", null, ""], [1798283194.606, "started", "audit", null, ""], [1798283194.621, "passed", "audit", null, ""]]');
INSERT INTO public.event_batches VALUES (1, 33, 1798283194.966581, '[[1798283194.809, "started", "verify", null, ""], [1798283194.913, "log", "verify", null, "Using Python 3.11.2 environment at: /tmp/farm-postgresql/cache/projects/finished/work-0/testbed/environment"], [1798283194.918, "log", "verify", null, "Resolved 1 package in 3ms"], [1798283194.926, "log", "verify", null, "Prepared 1 package in 7ms"], [1798283194.927, "log", "verify", null, "Installed 1 package in 1ms"], [1798283194.928, "log", "verify", null, " + finished==1.0 (from file:///tmp/farm-postgresql/cache/projects/finished/work-0/inbox/finished-1.0-1-cp311-abi3-manylinux_2_34_x86_64.whl)"], [1798283194.931, "passed", "verify", null, ""], [1798283194.935, "started", "verify", "x86_64_v1", ""]]');
INSERT INTO public.event_batches VALUES (1, 42, 1798283195.2198656, '[[1798283194.999, "log", "verify", "x86_64_v1", "Importing finished"], [1798283195.11, "log", "verify", "x86_64_v1", "."], [1798283195.11, "log", "verify", "x86_64_v1", "----------------------------------------------------------------------"], [1798283195.11, "log", "verify", "x86_64_v1", "Ran 1 test in 0.000s"], [1798283195.11, "log", "verify", "x86_64_v1", ""], [1798283195.11, "log", "verify", "x86_64_v1", "OK"], [1798283195.127, "passed", "verify", "x86_64_v1", ""], [1798283195.128, "started", "verify", "x86_64_v3", ""], [1798283195.186, "log", "verify", "x86_64_v3", "Importing finished"]]');
INSERT INTO public.event_batches VALUES (1, 49, 1798283195.4435554, '[[1798283195.311, "log", "verify", "x86_64_v3", "."], [1798283195.312, "log", "verify", "x86_64_v3", "----------------------------------------------------------------------"], [1798283195.312, "log", "verify", "x86_64_v3", "Ran 1 test in 0.000s"], [1798283195.315, "log", "verify", "x86_64_v3", ""], [1798283195.315, "log", "verify", "x86_64_v3", "OK"], [1798283195.333, "passed", "verify", "x86_64_v3", ""], [1798283195.333, "started", "emulate", "x86_64_v1", ""]]');
INSERT INTO public.event_batches VALUES (1, 50, 1798283196.48256, '[[1798283196.273, "log", "emulate", "x86_64_v1", "Importing finished"]]');
INSERT INTO public.event_batches VALUES (1, 57, 1798283197.71447, '[[1798283197.516, "log", "emulate", "x86_64_v1", "."], [1798283197.516, "log", "emulate", "x86_64_v1", "----------------------------------------------------------------------"], [1798283197.519, "log", "emulate", "x86_64_v1", "Ran 1 test in 0.004s"], [1798283197.519, "log", "emulate", "x86_64_v1", ""], [1798283197.519, "log", "emulate", "x86_64_v1", "OK"], [1798283197.647, "passed", "emulate", "x86_64_v1", ""], [1798283197.647, "started", "emulate", "x86_64_v3", ""]]');
INSERT INTO public.event_batches VALUES (1, 58, 1798283199.1536963, '[[1798283199.121, "log", "emulate", "x86_64_v3", "Importing finished"]]');
INSERT INTO public.event_batches VALUES (1, 64, 1798283201.1947224, '[[1798283200.993, "log", "emulate", "x86_64_v3", "."], [1798283200.994, "log", "emulate", "x86_64_v3", "----------------------------------------------------------------------"], [1798283200.999, "log", "emulate", "x86_64_v3", "Ran 1 test in 0.006s"], [1798283200.999, "log", "emulate", "x86_64_v3", ""], [1798283200.999, "log", "emulate", "x86_64_v3", "OK"], [1798283201.157, "passed", "emulate", "x86_64_v3", ""]]');
INSERT INTO public.event_batches VALUES (2, 1, 1798283202.5006914, '[[1798283202.501, "note", "farm", null, "Attempt 1 runs on worker (AMD EPYC)."]]');
INSERT INTO public.event_batches VALUES (2, 2, 1798283202.7235563, '[[1798283202.536, "started", "prepare", null, ""]]');
INSERT INTO public.event_batches VALUES (2, 5, 1798283203.5579994, '[[1798283203.393, "passed", "prepare", null, ""], [1798283203.394, "started", "compile", "x86_64_v1", ""], [1798283203.394, "started", "compile", "x86_64_v3", ""]]');
INSERT INTO public.event_batches VALUES (2, 35, 1798283203.9907398, '[[1798283203.859, "log", "compile", "x86_64_v3", "module.c:16:2: error: #error this project does not compile"], [1798283203.859, "log", "compile", "x86_64_v3", "   16 | #error this project does not compile"], [1798283203.859, "log", "compile", "x86_64_v3", "      |  ^~~~~"], [1798283203.874, "log", "compile", "x86_64_v1", "module.c:16:2: error: #error this project does not compile"], [1798283203.874, "log", "compile", "x86_64_v1", "   16 | #error this project does not compile"], [1798283203.875, "log", "compile", "x86_64_v1", "      |  ^~~~~"], [1798283203.894, "log", "compile", "x86_64_v1", "Traceback (most recent call last):"], [1798283203.895, "log", "compile", "x86_64_v1", "  File \"/tmp/farm-postgresql/cache/projects/failed/work-0/kit/allwheel_driver/hook.py\", line 30, in <module>"], [1798283203.895, "log", "compile", "x86_64_v1", "    main()"], [1798283203.895, "log", "compile", "x86_64_v1", "  File \"/tmp/farm-postgresql/cache/projects/failed/work-0/kit/allwheel_driver/hook.py\", line 25, in main"], [1798283203.895, "log", "compile", "x86_64_v1", "    result = [] if is_absent else getattr(backend, request[\"hook\"])(*request[\"arguments\"])"], [1798283203.896, "log", "compile", "x86_64_v1", "                                  ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^"], [1798283203.896, "log", "compile", "x86_64_v1", "  File \"/tmp/farm-postgresql/cache/projects/failed/work-0/work/level0/source/backend.py\", line 12, in build_wheel"], [1798283203.896, "log", "compile", "x86_64_v1", "    subprocess.run([\"cc\", \"-shared\", \"-fPIC\", *flags, \"module.c\", \"-o\", binary], check=True)"], [1798283203.896, "log", "compile", "x86_64_v1", "  File \"/usr/lib/python3.11/subprocess.py\", line 571, in run"], [1798283203.896, "log", "compile", "x86_64_v3", "Traceback (most recent call last):"], [1798283203.907, "log", "compile", "x86_64_v3", "  File \"/tmp/farm-postgresql/cache/projects/failed/work-0/kit/allwheel_driver/hook.py\", line 30, in <module>"], [1798283203.907, "log", "compile", "x86_64_v3", "    main()"], [1798283203.907, "log", "compile", "x86_64_v3", "  File \"/tmp/farm-postgresql/cache/projects/failed/work-0/kit/allwheel_driver/hook.py\", line 25, in main"], [1798283203.907, "log", "compile", "x86_64_v3", "    result = [] if is_absent else getattr(backend, request[\"hook\"])(*request[\"arguments\"])"], [1798283203.907, "log", "compile", "x86_64_v3", "                                  ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^"], [1798283203.908, "log", "compile", "x86_64_v3", "  File \"/tmp/farm-postgresql/cache/projects/failed/work-0/work/level2/source/backend.py\", line 12, in build_wheel"], [1798283203.908, "log", "compile", "x86_64_v3", "    subprocess.run([\"cc\", \"-shared\", \"-fPIC\", *flags, \"module.c\", \"-o\", binary], check=True)"], [1798283203.908, "log", "compile", "x86_64_v3", "  File \"/usr/lib/python3.11/subprocess.py\", line 571, in run"], [1798283203.908, "log", "compile", "x86_64_v1", "    raise CalledProcessError(retcode, process.args,"], [1798283203.908, "log", "compile", "x86_64_v1", "subprocess.CalledProcessError: Command ''[''cc'', ''-shared'', ''-fPIC'', ''-I/usr/include/python3.11'', ''-DPy_LIMITED_API=0x03090000'', ''module.c'', ''-o'', ''failed.abi3.so'']'' returned non-zero exit status 1."], [1798283203.908, "log", "compile", "x86_64_v3", "    raise CalledProcessError(retcode, process.args,"], [1798283203.908, "log", "compile", "x86_64_v3", "subprocess.CalledProcessError: Command ''[''cc'', ''-shared'', ''-fPIC'', ''-I/usr/include/python3.11'', ''-DPy_LIMITED_API=0x03090000'', ''module.c'', ''-o'', ''failed.abi3.so'']'' returned non-zero exit status 1."], [1798283203.93, "failed", "compile", "x86_64_v3", ""], [1798283203.93, "failed", "compile", "x86_64_v1", ""]]');
INSERT INTO public.event_batches VALUES (2, 36, 1798283204.3138494, '[[1798283204.314, "note", "farm", null, "Failed: the project''s build exited with status 1. Its first error:\nmodule.c:16:2: error: #error this project does not compile"]]');
INSERT INTO public.event_batches VALUES (3, 1, 1798283205.4122815, '[[1798283205.412, "note", "farm", null, "Attempt 1 runs on worker (AMD EPYC)."]]');
INSERT INTO public.expiries VALUES ('c95cde6cabe90a1cc04e92b9da937543bd9cb42149364c91fd66640c98509370', 4951883189.853496);
INSERT INTO public.expiries VALUES ('0439559aea54fa5e58a8ab69ad164a09c636e3576620fe8d8359a717370d2783', 4951883201.304645);
INSERT INTO public.expiries VALUES ('9424fb2dcbc5bec6037dd127207f82174ff128297e7b4b353524b30f86333de6', 4951883201.330449);
INSERT INTO public.expiries VALUES ('1c7b9f5681623c66904459f7ea82fb0c49db23a7d59d5b09f9874159c2da7914', 4951883201.353811);
INSERT INTO public.expiries VALUES ('b17dcf2f4990df7d81ee7a7ea27f40030ec63b0f74eb540ab4d90a16a797f335', 4951883201.383797);
INSERT INTO public.expiries VALUES ('b864502ce76fc4bf0afbe9af4dd0878d979ddf5aeab98ae09d9acc2f5c8cc6bd', 4951883201.651826);
INSERT INTO public.expiries VALUES ('64967bd76a7053c7d01e278f5111fe3cdfdbca73ff350f41e57d94c6cfff7abf', 4951883204.531325);
INSERT INTO public.expiries VALUES ('d02a561877d25109fbda875c74efaee585084cf22db590e4c761e5dae6044ad5', 4951883205.579406);
INSERT INTO public.jobs VALUES (1, 1, 'succeeded', '3.11', 'x86_64', '{"before-all": "", "before-build": "true", "before-test": "", "environment": "NAME=value", "config-settings": "key=value", "test-command": "python -m unittest discover tests", "test-requires": [], "test-extras": [], "test-groups": [], "test-sources": ["tests"], "package-dir": "", "python": ["3.11"], "levels": ["x86_64_v1", "x86_64_v3"], "archs": ["x86_64"], "image": "", "compare-command": "", "benchmark-command": "", "drop-flags": [], "must-contain": [], "accept-loss": [], "name": "", "version": "", "pgo": false, "fp-contract": false, "debug-symbols": true, "emulated-tests": true, "ship-untested": false, "rebuild": false, "cibuildwheel-image": "", "ignored-cibuildwheel-keys": [], "before-all-was-given": false}', '{"shipped": ["x86_64_v1", "x86_64_v3"], "untested": [], "left_out": []}', 'x86_64_v3', 'finished', false, NULL, 1798283189.8693962, 1, '0f87691a00ae', 'worker', NULL, 1798283246.1945925, 1798298490.4662647, 1798283190.4662647, 1798283201.3909066, '[{"stage": "prepare", "level": null, "state": "passed", "started_at": 1798283190.5157914, "seconds": 1.401, "text": ""}, {"stage": "compile", "level": "x86_64_v1", "state": "passed", "started_at": 1798283191.91906, "seconds": 2.22, "text": ""}, {"stage": "compile", "level": "x86_64_v3", "state": "passed", "started_at": 1798283191.9195423, "seconds": 2.242, "text": ""}, {"stage": "assemble", "level": null, "state": "passed", "started_at": 1798283194.1733336, "seconds": 0.433, "text": ""}, {"stage": "audit", "level": null, "state": "passed", "started_at": 1798283194.6061254, "seconds": 0.014, "text": ""}, {"stage": "verify", "level": null, "state": "passed", "started_at": 1798283194.8085496, "seconds": 0.122, "text": ""}, {"stage": "verify", "level": "x86_64_v1", "state": "passed", "started_at": 1798283194.9347653, "seconds": 0.193, "text": ""}, {"stage": "verify", "level": "x86_64_v3", "state": "passed", "started_at": 1798283195.1275454, "seconds": 0.206, "text": ""}, {"stage": "emulate", "level": "x86_64_v1", "state": "passed", "started_at": 1798283195.3333154, "seconds": 2.314, "text": ""}, {"stage": "emulate", "level": "x86_64_v3", "state": "passed", "started_at": 1798283197.6470375, "seconds": 3.51, "text": ""}]', 64, 63, 4629, NULL, '1c7b9f5681623c66904459f7ea82fb0c49db23a7d59d5b09f9874159c2da7914');
INSERT INTO public.jobs VALUES (2, 2, 'failed', '3.11', 'x86_64', '{"before-all": "", "before-build": "true", "before-test": "", "environment": "NAME=value", "config-settings": "key=value", "test-command": "python -m unittest discover tests", "test-requires": [], "test-extras": [], "test-groups": [], "test-sources": ["tests"], "package-dir": "", "python": ["3.11"], "levels": ["x86_64_v1", "x86_64_v3"], "archs": ["x86_64"], "image": "", "compare-command": "", "benchmark-command": "", "drop-flags": [], "must-contain": [], "accept-loss": [], "name": "", "version": "", "pgo": false, "fp-contract": false, "debug-symbols": true, "emulated-tests": true, "ship-untested": false, "rebuild": false, "cibuildwheel-image": "", "ignored-cibuildwheel-keys": [], "before-all-was-given": false}', '{"shipped": ["x86_64_v1", "x86_64_v3"], "untested": [], "left_out": []}', 'x86_64_v3', 'failed', false, NULL, 1798283201.6556714, 1, '0f87691a00ae', 'worker', NULL, 1798283248.9905376, 1798298502.496816, 1798283202.496816, 1798283204.313983, '[{"stage": "prepare", "level": null, "state": "passed", "started_at": 1798283202.5359876, "seconds": 0.857, "text": ""}, {"stage": "compile", "level": "x86_64_v1", "state": "failed", "started_at": 1798283203.3941746, "seconds": 0.536, "text": ""}, {"stage": "compile", "level": "x86_64_v3", "state": "failed", "started_at": 1798283203.394226, "seconds": 0.535, "text": ""}]', 36, 34, 3488, '{"cause": "the project''s build exited with status 1. Its first error:\nmodule.c:16:2: error: #error this project does not compile", "stage": "compile", "level": "x86_64_v1", "log_tail": "module.c:16:2: error: #error this project does not compile\n   16 | #error this project does not compile\n      |  ^~~~~\nTraceback (most recent call last):\n  File \"/tmp/farm-postgresql/cache/projects/failed/work-0/kit/allwheel_driver/hook.py\", line 30, in <module>\n    main()\n  File \"/tmp/farm-postgresql/cache/projects/failed/work-0/kit/allwheel_driver/hook.py\", line 25, in main\n    result = [] if is_absent else getattr(backend, request[\"hook\"])(*request[\"arguments\"])\n                                  ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/tmp/farm-postgresql/cache/projects/failed/work-0/work/level0/source/backend.py\", line 12, in build_wheel\n    subprocess.run([\"cc\", \"-shared\", \"-fPIC\", *flags, \"module.c\", \"-o\", binary], check=True)\n  File \"/usr/lib/python3.11/subprocess.py\", line 571, in run\n    raise CalledProcessError(retcode, process.args,\nsubprocess.CalledProcessError: Command ''[''cc'', ''-shared'', ''-fPIC'', ''-I/usr/include/python3.11'', ''-DPy_LIMITED_API=0x03090000'', ''module.c'', ''-o'', ''failed.abi3.so'']'' returned non-zero exit status 1."}', NULL);
INSERT INTO public.jobs VALUES (3, 3, 'running', '3.11', 'x86_64', '{"before-all": "", "before-build": "true", "before-test": "", "environment": "NAME=value", "config-settings": "key=value", "test-command": "python -m unittest discover tests", "test-requires": [], "test-extras": [], "test-groups": [], "test-sources": ["tests"], "package-dir": "", "python": ["3.11"], "levels": ["x86_64_v1", "x86_64_v3"], "archs": ["x86_64"], "image": "", "compare-command": "", "benchmark-command": "", "drop-flags": [], "must-contain": [], "accept-loss": [], "name": "", "version": "", "pgo": false, "fp-contract": false, "debug-symbols": true, "emulated-tests": true, "ship-untested": false, "rebuild": false, "cibuildwheel-image": "", "ignored-cibuildwheel-keys": [], "before-all-was-given": false}', '{"shipped": ["x86_64_v1", "x86_64_v3"], "untested": [], "left_out": []}', 'x86_64_v3', 'interrupted', false, NULL, 1798283204.5365827, 1, '0f87691a00ae', 'worker', '430f0bd3014066499ea49bfba885f92e', 1798283250.4079967, 1798298505.4079967, 1798283205.4079967, NULL, '[]', 1, 0, 0, NULL, NULL);
INSERT INTO public.jobs VALUES (4, 4, 'queued', '3.11', 'x86_64', '{"before-all": "", "before-build": "", "before-test": "", "environment": "", "config-settings": "", "test-command": "", "test-requires": [], "test-extras": [], "test-groups": [], "test-sources": [], "package-dir": "", "python": ["3.11"], "levels": ["x86_64_v1", "x86_64_v3"], "archs": ["x86_64"], "image": "", "compare-command": "", "benchmark-command": "true", "drop-flags": [], "must-contain": [], "accept-loss": [], "name": "", "version": "", "pgo": false, "fp-contract": false, "debug-symbols": false, "emulated-tests": false, "ship-untested": false, "rebuild": false, "cibuildwheel-image": "", "ignored-cibuildwheel-keys": [], "before-all-was-given": false}', '{"shipped": ["x86_64_v1", "x86_64_v3"], "untested": [], "left_out": []}', 'x86_64_v3', 'queued', false, NULL, 1798283205.5845387, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[]', 0, 0, 0, NULL, NULL);
INSERT INTO public.projects VALUES ('finished');
INSERT INTO public.tokens VALUES (1, 'first admin', 'admin', '[]', '901d2530ff01176e7fc4a669cc3f8e59f3f8488c24fc2a202b68dec87a299ed1', 'first admin', 1798283187.9409666, NULL);
INSERT INTO public.tokens VALUES (2, 'upload', 'upload', '["failed", "finished", "interrupted", "queued"]', '59cf8c299f97bea3aeaafa9f18a59a3f2ef936379d1c372a1c8be6c0f2bc0529', NULL, 1798283188.4299533, NULL);
INSERT INTO public.tokens VALUES (3, 'revoked', 'upload', '[]', '711230f5f3a3d05ff5ab3d11680a320bbf09af38888b5ac64f9891f65cf91076', NULL, 1798283188.44239, 1798283188.456574);
INSERT INTO public.tokens VALUES (4, 'worker', 'worker', '[]', '1c6c21f7e78f566e651f936f52d2043b6e95ddc1222083c402b23a07716bcfc3', NULL, 1798283188.4680548, NULL);
INSERT INTO public.wheels VALUES ('finished-1.0-1-cp311-abi3-manylinux_2_34_x86_64.whl', 1, 'finished', '1.0', '>=3.9', 17875, '0439559aea54fa5e58a8ab69ad164a09c636e3576620fe8d8359a717370d2783', 'b17dcf2f4990df7d81ee7a7ea27f40030ec63b0f74eb540ab4d90a16a797f335', '1c7b9f5681623c66904459f7ea82fb0c49db23a7d59d5b09f9874159c2da7914', 'finished-1.0-1-cp311-abi3-manylinux_2_34_x86_64.whl.symbols.tar.gz', '9424fb2dcbc5bec6037dd127207f82174ff128297e7b4b353524b30f86333de6', 1798283201.4097054, NULL);
INSERT INTO public.workers VALUES ('0f87691a00ae', 'worker', 'AMD EPYC', 'x86_64', '["x86_64_v1", "x86_64_v2", "x86_64_v3"]', 'host', 14400, 1798283204.6565504, false, false);
SELECT pg_catalog.setval('public.builds_id_seq', 4, true);
SELECT pg_catalog.setval('public.jobs_id_seq', 4, true);
SELECT pg_catalog.setval('public.tokens_id_seq', 4, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.builds
    ADD CONSTRAINT pk_builds PRIMARY KEY (id);
ALTER TABLE ONLY public.event_batches
    ADD CONSTRAINT pk_event_batches PRIMARY KEY (job_id, last_id);
ALTER TABLE ONLY public.expiries
    ADD CONSTRAINT pk_expiries PRIMARY KEY (sha256);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT pk_jobs PRIMARY KEY (id);
ALTER TABLE ONLY public.projects
    ADD CONSTRAINT pk_projects PRIMARY KEY (name);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT pk_tokens PRIMARY KEY (id);
ALTER TABLE ONLY public.wheels
    ADD CONSTRAINT pk_wheels PRIMARY KEY (filename);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT pk_workers PRIMARY KEY (id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT uq_tokens_sha256 UNIQUE (sha256);
CREATE INDEX ix_builds_fingerprint ON public.builds USING btree (fingerprint);
CREATE INDEX ix_builds_project_id ON public.builds USING btree (project, id);
CREATE INDEX ix_builds_project_state_id ON public.builds USING btree (project, state, id);
CREATE INDEX ix_builds_state_id ON public.builds USING btree (state, id);
CREATE INDEX ix_event_batches_created_at ON public.event_batches USING btree (created_at);
CREATE INDEX ix_expiries_expires_at ON public.expiries USING btree (expires_at);
CREATE INDEX ix_jobs_build_id ON public.jobs USING btree (build_id);
CREATE INDEX ix_jobs_report_sha256 ON public.jobs USING btree (report_sha256);
CREATE INDEX ix_jobs_state_id ON public.jobs USING btree (state, id);
CREATE INDEX ix_wheels_build_id ON public.wheels USING btree (build_id);
CREATE INDEX ix_wheels_metadata_sha256 ON public.wheels USING btree (metadata_sha256);
CREATE INDEX ix_wheels_project ON public.wheels USING btree (project);
CREATE INDEX ix_wheels_sha256 ON public.wheels USING btree (sha256);
CREATE INDEX ix_wheels_symbols_filename ON public.wheels USING btree (symbols_filename);
CREATE INDEX ix_wheels_symbols_sha256 ON public.wheels USING btree (symbols_sha256);
ALTER TABLE ONLY public.builds
    ADD CONSTRAINT fk_builds_token_id FOREIGN KEY (token_id) REFERENCES public.tokens(id);
ALTER TABLE ONLY public.event_batches
    ADD CONSTRAINT fk_event_batches_job_id FOREIGN KEY (job_id) REFERENCES public.jobs(id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT fk_jobs_build_id FOREIGN KEY (build_id) REFERENCES public.builds(id);
ALTER TABLE ONLY public.wheels
    ADD CONSTRAINT fk_wheels_build_id FOREIGN KEY (build_id) REFERENCES public.builds(id);
