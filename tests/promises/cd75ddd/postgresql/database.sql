--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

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

--
-- Name: alembic_version; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);


--
-- Name: builds; Type: TABLE; Schema: public; Owner: -
--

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
    finished_at double precision,
    workload_filename text,
    workload_sha256 text,
    likely_project text,
    group_id integer
);


--
-- Name: builds_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.builds_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: builds_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.builds_id_seq OWNED BY public.builds.id;


--
-- Name: clock; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.clock (
    id integer NOT NULL,
    seconds double precision NOT NULL
);


--
-- Name: clock_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.clock_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: clock_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.clock_id_seq OWNED BY public.clock.id;


--
-- Name: deliveries; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.deliveries (
    build_id integer NOT NULL,
    attempts integer NOT NULL,
    due_at double precision NOT NULL
);


--
-- Name: event_batches; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.event_batches (
    job_id integer NOT NULL,
    last_id integer NOT NULL,
    created_at double precision NOT NULL,
    events json NOT NULL
);


--
-- Name: expiries; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.expiries (
    sha256 text NOT NULL,
    expires_at double precision NOT NULL
);


--
-- Name: followed_releases; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.followed_releases (
    project text NOT NULL,
    version text NOT NULL,
    seen_at double precision NOT NULL,
    is_pinned boolean NOT NULL,
    state text NOT NULL,
    reason text NOT NULL,
    attempts integer NOT NULL,
    retry_at double precision NOT NULL,
    build_id integer
);


--
-- Name: follows; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.follows (
    name text NOT NULL,
    options json NOT NULL,
    workload_filename text,
    workload_sha256 text,
    delay_hours double precision,
    token_id integer NOT NULL,
    known_versions json NOT NULL,
    created_at double precision NOT NULL,
    due_at double precision NOT NULL,
    checked_at double precision,
    page_digest text,
    problem text
);


--
-- Name: groups; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.groups (
    id integer NOT NULL,
    name text NOT NULL,
    token_id integer NOT NULL,
    key text NOT NULL,
    sent_at double precision NOT NULL,
    build_ids json NOT NULL,
    not_sent json NOT NULL,
    skipped integer NOT NULL
);


--
-- Name: groups_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.groups_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: groups_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.groups_id_seq OWNED BY public.groups.id;


--
-- Name: jobs; Type: TABLE; Schema: public; Owner: -
--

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
    report_sha256 text,
    reference_filename text,
    reference_sha256 text,
    build_tag text
);


--
-- Name: jobs_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.jobs_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: jobs_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.jobs_id_seq OWNED BY public.jobs.id;


--
-- Name: names; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.names (
    name text NOT NULL,
    private boolean NOT NULL
);


--
-- Name: origins; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.origins (
    project text NOT NULL,
    sha256 text NOT NULL,
    is_upstream boolean NOT NULL
);


--
-- Name: projects; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.projects (
    name text NOT NULL
);


--
-- Name: services; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.services (
    id text NOT NULL,
    place text NOT NULL,
    store text NOT NULL,
    lacks json NOT NULL,
    seen_on_clock double precision NOT NULL
);


--
-- Name: tokens; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: tokens_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.tokens_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: tokens_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.tokens_id_seq OWNED BY public.tokens.id;


--
-- Name: wanted; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.wanted (
    name text NOT NULL,
    version text NOT NULL,
    has_wheels boolean NOT NULL,
    requests bigint NOT NULL,
    asked_at double precision NOT NULL
);


--
-- Name: wheels; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: workers; Type: TABLE; Schema: public; Owner: -
--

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
    retired boolean NOT NULL,
    seen_on_clock double precision DEFAULT '0'::double precision NOT NULL
);


--
-- Name: builds id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.builds ALTER COLUMN id SET DEFAULT nextval('public.builds_id_seq'::regclass);


--
-- Name: clock id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.clock ALTER COLUMN id SET DEFAULT nextval('public.clock_id_seq'::regclass);


--
-- Name: groups id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.groups ALTER COLUMN id SET DEFAULT nextval('public.groups_id_seq'::regclass);


--
-- Name: jobs id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.jobs ALTER COLUMN id SET DEFAULT nextval('public.jobs_id_seq'::regclass);


--
-- Name: tokens id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens ALTER COLUMN id SET DEFAULT nextval('public.tokens_id_seq'::regclass);


--
-- Data for Name: alembic_version; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.alembic_version VALUES ('0007');


--
-- Data for Name: builds; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.builds VALUES (1, 'succeeded', 'followed', '1.0', 'followed-1.0.tar.gz', '345fc051234adde7f980682413c9b9295009523c72345b9b70a8e8e333cbb3a6', '{"name": "followed", "version": "1.0", "test-command": "python -c \"import followed\"", "levels": ["x86_64_v1", "x86_64_v3"], "emulated-tests": false, "must-contain": ["followed.so"], "accept-loss": []}', 'af888caf46db6f356dd99f9e6f7a39a6ca8e939c5b096bdd19223cc97a4823b5', 1, NULL, 1798791666.2902122, 1798791667.209359, 1798791678.1561122, NULL, NULL, 'followed', NULL);
INSERT INTO public.builds VALUES (2, 'succeeded', 'own', '1.0', 'own.tar.gz', 'cd58ca0316033a00a52e104de597b05d34cb1bc8beb75ae7333374e799336462', '{"levels": ["x86_64_v1"], "emulated-tests": false, "environment": "LICENCE_KEY=\"not-for-readers\""}', 'bcb3f6ab9251dd0edc0fc789c4e007178b3e7cfa37c5f2b99ce24a337bb397b3', 1, NULL, 1798791678.503042, 1798791679.3132179, 1798791687.6329484, NULL, NULL, 'own', NULL);
INSERT INTO public.builds VALUES (3, 'succeeded', 'followed', '1.0', 'followed-1.0.tar.gz', '345fc051234adde7f980682413c9b9295009523c72345b9b70a8e8e333cbb3a6', '{"name": "followed", "version": "1.0", "levels": ["x86_64_v1"], "emulated-tests": false, "must-contain": ["followed.so"], "accept-loss": []}', 'f335f5cdb904b0a5f0884f8f2858f8aaa0115c26bffbacc63b8640b7c1d88c2d', 1, NULL, 1798791694.141172, 1798791695.0042124, 1798791702.144017, NULL, NULL, 'followed', 1);


--
-- Data for Name: clock; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.clock VALUES (1, 1798791703.5437858);


--
-- Data for Name: deliveries; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: event_batches; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.event_batches VALUES (1, 1, 1798791667.2221596, '[[1798791667.222, "note", "farm", null, "Attempt 1 runs on worker (AMD EPYC)."]]');
INSERT INTO public.event_batches VALUES (1, 2, 1798791667.5238278, '[[1798791667.384, "started", "prepare", null, ""]]');
INSERT INTO public.event_batches VALUES (1, 5, 1798791668.7637079, '[[1798791668.409, "passed", "prepare", null, ""], [1798791668.409, "started", "compile", "x86_64_v1", ""], [1798791668.416, "started", "compile", "x86_64_v3", ""]]');
INSERT INTO public.event_batches VALUES (1, 16, 1798791669.7507305, '[[1798791669.443, "log", "compile", "x86_64_v3", "INFO:auditwheel.main_repair:Repairing followed-1.0-cp311-cp311-manylinux_2_999_x86_64.whl"], [1798791669.533, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:Previous filename tags: manylinux_2_999_x86_64"], [1798791669.535, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:New filename tags: manylinux_2_999_x86_64, manylinux_2_5_x86_64, manylinux1_x86_64"], [1798791669.535, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:Previous WHEEL info tags: cp311-cp311-linux_x86_64"], [1798791669.535, "log", "compile", "x86_64_v3", "INFO:auditwheel.wheeltools:New WHEEL info tags: cp311-cp311-manylinux_2_5_x86_64, cp311-cp311-manylinux1_x86_64"], [1798791669.565, "log", "compile", "x86_64_v3", "INFO:auditwheel.main_repair:"], [1798791669.566, "log", "compile", "x86_64_v3", "Fixed-up wheel written to /tmp/farmyrv5z82u/farm/cache/projects/followed/work-0/work/level2/repaired/followed-1.0-cp311-cp311-manylinux1_x86_64.manylinux_2_5_x86_64.manylinux_2_999_x86_64.whl"], [1798791669.616, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:Repairing followed-1.0-cp311-cp311-manylinux_2_999_x86_64.whl"], [1798791669.673, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous filename tags: manylinux_2_999_x86_64"], [1798791669.684, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New filename tags: manylinux_2_999_x86_64, manylinux_2_5_x86_64, manylinux1_x86_64"], [1798791669.684, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous WHEEL info tags: cp311-cp311-linux_x86_64"]]');
INSERT INTO public.event_batches VALUES (1, 22, 1798791670.621543, '[[1798791669.685, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New WHEEL info tags: cp311-cp311-manylinux_2_5_x86_64, cp311-cp311-manylinux1_x86_64"], [1798791669.699, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:"], [1798791669.699, "log", "compile", "x86_64_v1", "Fixed-up wheel written to /tmp/farmyrv5z82u/farm/cache/projects/followed/work-0/work/level0/repaired/followed-1.0-cp311-cp311-manylinux1_x86_64.manylinux_2_5_x86_64.manylinux_2_999_x86_64.whl"], [1798791669.725, "passed", "compile", "x86_64_v3", ""], [1798791669.787, "passed", "compile", "x86_64_v1", ""], [1798791669.796, "started", "assemble", null, ""]]');
INSERT INTO public.event_batches VALUES (1, 26, 1798791671.4665518, '[[1798791671.377, "passed", "assemble", null, ""], [1798791671.384, "started", "audit", null, ""], [1798791671.427, "passed", "audit", null, ""], [1798791671.427, "started", "verify", null, ""]]');
INSERT INTO public.event_batches VALUES (1, 31, 1798791672.4332867, '[[1798791672.129, "log", "verify", null, "Using Python 3.11.7 environment at: /tmp/farmyrv5z82u/farm/cache/projects/followed/work-0/testbed/environment"], [1798791672.154, "log", "verify", null, "Resolved 1 package in 9ms"], [1798791672.154, "log", "verify", null, "Prepared 1 package in 9ms"], [1798791672.154, "log", "verify", null, "Installed 1 package in 0.64ms"], [1798791672.154, "log", "verify", null, " + followed==1.0 (from file:///tmp/farmyrv5z82u/farm/cache/projects/followed/work-0/inbox/followed-1.0-1-cp311-cp311-manylinux_2_34_x86_64.whl)"]]');
INSERT INTO public.event_batches VALUES (1, 32, 1798791672.8983457, '[[1798791672.791, "started", "verify", "x86_64_v1", ""]]');
INSERT INTO public.event_batches VALUES (1, 39, 1798791673.5029073, '[[1798791672.871, "log", "verify", "x86_64_v1", "Importing followed"], [1798791672.977, "passed", "verify", "x86_64_v1", "tested"], [1798791672.981, "started", "verify", "x86_64_v3", ""], [1798791673.055, "log", "verify", "x86_64_v3", "Importing followed"], [1798791673.09, "passed", "verify", "x86_64_v3", "tested"], [1798791673.09, "passed", "verify", null, ""], [1798791673.09, "started", "emulate", "x86_64_v1", ""]]');
INSERT INTO public.event_batches VALUES (1, 42, 1798791675.6939971, '[[1798791675.409, "log", "emulate", "x86_64_v1", "Importing followed"], [1798791675.575, "passed", "emulate", "x86_64_v1", "imported"], [1798791675.575, "started", "emulate", "x86_64_v3", ""]]');
INSERT INTO public.event_batches VALUES (1, 43, 1798791677.7063472, '[[1798791677.56, "log", "emulate", "x86_64_v3", "Importing followed"]]');
INSERT INTO public.event_batches VALUES (1, 44, 1798791678.0739138, '[[1798791677.711, "passed", "emulate", "x86_64_v3", "imported"]]');
INSERT INTO public.event_batches VALUES (2, 1, 1798791679.3181093, '[[1798791679.318, "note", "farm", null, "Attempt 1 runs on worker (AMD EPYC)."]]');
INSERT INTO public.event_batches VALUES (2, 2, 1798791679.593944, '[[1798791679.397, "started", "prepare", null, ""]]');
INSERT INTO public.event_batches VALUES (2, 4, 1798791681.125208, '[[1798791680.709, "passed", "prepare", null, ""], [1798791680.709, "started", "compile", "x86_64_v1", ""]]');
INSERT INTO public.event_batches VALUES (2, 5, 1798791681.7467825, '[[1798791681.64, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:Repairing own-1.0-cp311-cp311-manylinux_2_999_x86_64.whl"]]');
INSERT INTO public.event_batches VALUES (2, 13, 1798791682.3994029, '[[1798791681.713, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous filename tags: manylinux_2_999_x86_64"], [1798791681.714, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New filename tags: manylinux_2_999_x86_64, manylinux_2_5_x86_64, manylinux1_x86_64"], [1798791681.714, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous WHEEL info tags: cp311-cp311-linux_x86_64"], [1798791681.715, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New WHEEL info tags: cp311-cp311-manylinux_2_5_x86_64, cp311-cp311-manylinux1_x86_64"], [1798791681.733, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:"], [1798791681.733, "log", "compile", "x86_64_v1", "Fixed-up wheel written to /tmp/farmyrv5z82u/farm/cache/projects/own/work-0/work/level0/repaired/own-1.0-cp311-cp311-manylinux1_x86_64.manylinux_2_5_x86_64.manylinux_2_999_x86_64.whl"], [1798791681.799, "passed", "compile", "x86_64_v1", ""], [1798791681.812, "started", "assemble", null, ""]]');
INSERT INTO public.event_batches VALUES (2, 17, 1798791683.3360257, '[[1798791683.001, "passed", "assemble", null, ""], [1798791683.001, "started", "audit", null, ""], [1798791683.019, "passed", "audit", null, ""], [1798791683.019, "started", "verify", null, ""]]');
INSERT INTO public.event_batches VALUES (2, 22, 1798791684.0172281, '[[1798791683.806, "log", "verify", null, "Using Python 3.11.7 environment at: /tmp/farmyrv5z82u/farm/cache/projects/own/work-0/testbed/environment"], [1798791683.818, "log", "verify", null, "Resolved 1 package in 12ms"], [1798791683.834, "log", "verify", null, "Prepared 1 package in 13ms"], [1798791683.834, "log", "verify", null, "Installed 1 package in 0.77ms"], [1798791683.834, "log", "verify", null, " + own==1.0 (from file:///tmp/farmyrv5z82u/farm/cache/projects/own/work-0/inbox/own-1.0-2-cp311-cp311-manylinux_2_34_x86_64.whl)"]]');
INSERT INTO public.event_batches VALUES (2, 27, 1798791684.739986, '[[1798791684.388, "started", "verify", "x86_64_v1", ""], [1798791684.526, "log", "verify", "x86_64_v1", "Importing own"], [1798791684.549, "passed", "verify", "x86_64_v1", "imported"], [1798791684.549, "passed", "verify", null, ""], [1798791684.549, "started", "emulate", "x86_64_v1", ""]]');
INSERT INTO public.event_batches VALUES (2, 28, 1798791687.0358727, '[[1798791686.95, "log", "emulate", "x86_64_v1", "Importing own"]]');
INSERT INTO public.event_batches VALUES (2, 29, 1798791687.3981726, '[[1798791687.132, "passed", "emulate", "x86_64_v1", "imported"]]');
INSERT INTO public.event_batches VALUES (3, 1, 1798791695.0089884, '[[1798791695.009, "note", "farm", null, "Attempt 1 runs on worker (AMD EPYC)."]]');
INSERT INTO public.event_batches VALUES (3, 2, 1798791695.261676, '[[1798791695.102, "started", "prepare", null, ""]]');
INSERT INTO public.event_batches VALUES (3, 4, 1798791696.7060416, '[[1798791696.575, "passed", "prepare", null, ""], [1798791696.575, "started", "compile", "x86_64_v1", ""]]');
INSERT INTO public.event_batches VALUES (3, 13, 1798791697.6386893, '[[1798791697.331, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:Repairing followed-1.0-cp311-cp311-manylinux_2_999_x86_64.whl"], [1798791697.365, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous filename tags: manylinux_2_999_x86_64"], [1798791697.365, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New filename tags: manylinux_2_999_x86_64, manylinux_2_5_x86_64, manylinux1_x86_64"], [1798791697.365, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:Previous WHEEL info tags: cp311-cp311-linux_x86_64"], [1798791697.365, "log", "compile", "x86_64_v1", "INFO:auditwheel.wheeltools:New WHEEL info tags: cp311-cp311-manylinux_2_5_x86_64, cp311-cp311-manylinux1_x86_64"], [1798791697.379, "log", "compile", "x86_64_v1", "INFO:auditwheel.main_repair:"], [1798791697.379, "log", "compile", "x86_64_v1", "Fixed-up wheel written to /tmp/farmyrv5z82u/farm/cache/projects/followed/work-0/work/level0/repaired/followed-1.0-cp311-cp311-manylinux1_x86_64.manylinux_2_5_x86_64.manylinux_2_999_x86_64.whl"], [1798791697.408, "passed", "compile", "x86_64_v1", ""], [1798791697.418, "started", "assemble", null, ""]]');
INSERT INTO public.event_batches VALUES (3, 29, 1798791701.9533145, '[[1798791701.696, "log", "emulate", "x86_64_v1", "Importing followed"], [1798791701.828, "passed", "emulate", "x86_64_v1", "imported"]]');
INSERT INTO public.event_batches VALUES (3, 17, 1798791698.8389783, '[[1798791698.459, "passed", "assemble", null, ""], [1798791698.46, "started", "audit", null, ""], [1798791698.474, "passed", "audit", null, ""], [1798791698.474, "started", "verify", null, ""]]');
INSERT INTO public.event_batches VALUES (3, 22, 1798791699.7115822, '[[1798791699.44, "log", "verify", null, "Using Python 3.11.7 environment at: /tmp/farmyrv5z82u/farm/cache/projects/followed/work-0/testbed/environment"], [1798791699.457, "log", "verify", null, "Resolved 1 package in 13ms"], [1798791699.467, "log", "verify", null, "Prepared 1 package in 12ms"], [1798791699.467, "log", "verify", null, "Installed 1 package in 0.80ms"], [1798791699.468, "log", "verify", null, " + followed==1.0 (from file:///tmp/farmyrv5z82u/farm/cache/projects/followed/work-0/inbox/followed-1.0-3-cp311-cp311-manylinux_2_34_x86_64.whl)"]]');
INSERT INTO public.event_batches VALUES (3, 27, 1798791700.265414, '[[1798791700.1, "started", "verify", "x86_64_v1", ""], [1798791700.144, "log", "verify", "x86_64_v1", "Importing followed"], [1798791700.15, "passed", "verify", "x86_64_v1", "imported"], [1798791700.162, "passed", "verify", null, ""], [1798791700.163, "started", "emulate", "x86_64_v1", ""]]');


--
-- Data for Name: expiries; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.expiries VALUES ('1b722d61b6cd3d137e94b40ee95b8084b2fa9c4e080b37b4f5aaf5c1121216d4', 1801383678.021422);
INSERT INTO public.expiries VALUES ('f16c96554ac289ef78bb217e94c7b86152e377b500f163176d5eac3039b5d59d', 1801383678.0527759);
INSERT INTO public.expiries VALUES ('cd58ca0316033a00a52e104de597b05d34cb1bc8beb75ae7333374e799336462', 1801383678.4871573);
INSERT INTO public.expiries VALUES ('aeebb33abb90a84d16cf8a7edd80e35937bbb6164a2ef07a21fe317717e54267', 1801383687.443256);
INSERT INTO public.expiries VALUES ('bb14eb6b747e561ab4bc8cf59cb896497ef501d97484c73b12efaf8f08e11ceb', 1801383687.4971952);
INSERT INTO public.expiries VALUES ('459d87379e2dad9bcfb8dccafd1a42d15cd7bc8491f3c000b97e30be853f0bea', 1801383687.5861058);
INSERT INTO public.expiries VALUES ('345fc051234adde7f980682413c9b9295009523c72345b9b70a8e8e333cbb3a6', 1801383694.1120281);
INSERT INTO public.expiries VALUES ('19cf1f6fa0c23b0e89fe292644447ed8546548f1e521d9183fdfb9259e284ff6', 1801383694.1243193);
INSERT INTO public.expiries VALUES ('9e6404a56313fcc3a87baef56f6a24e14c4b0b5d7cb2a58cc2c1b1fed455fc1d', 1801383701.9888737);
INSERT INTO public.expiries VALUES ('0b25e716f21b13e6a043b55e228f737140cc2447fbc01eace5e88e746b56d2c8', 1801383702.0493112);
INSERT INTO public.expiries VALUES ('ec1ca3606bbae6ec9cd63cbe87dcb922ff63a849654e85d1257c409533372165', 1801383702.0943844);


--
-- Data for Name: followed_releases; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.followed_releases VALUES ('followed', '1.0', 1798791665.939566, false, 'started', '', 0, 0, 1);


--
-- Data for Name: follows; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.follows VALUES ('followed', '{"test-command": "python -c \"import followed\"", "levels": ["x86_64_v1", "x86_64_v3"], "emulated-tests": false}', NULL, NULL, NULL, 1, '["1.0"]', 1798791665.939566, 1798791965.939566, 1798791665.939566, '5570f5d9cab6307d4c8eff698827362d1212b40e394fd2e8905e4c9d7b7731c6', NULL);


--
-- Data for Name: groups; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.groups VALUES (1, 'farmyrv5z82u/r.txt', 1, '1f22245c03ecbab0e5cb78f3e164f12db813b8534b3bdf08f662fa529dd632fb', 1798791694.2322352, '[3]', '[]', 0);


--
-- Data for Name: jobs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.jobs VALUES (2, 2, 'succeeded', '3.11', 'x86_64', '{"system-packages": [], "before-all": "", "before-build": "", "before-test": "", "environment": "LICENCE_KEY=\"not-for-readers\"", "config-settings": "", "test-command": "", "test-requires": [], "test-extras": [], "test-groups": [], "test-sources": [], "find-tests": true, "accept-failure": [], "package-dir": "", "python": [], "levels": ["x86_64_v1"], "archs": [], "image": "", "compare-command": "", "benchmark-command": "", "benchmark-requires": [], "workload": "", "drop-flags": [], "keep-baseline": [], "exclude-libraries": [], "must-contain": [], "accept-loss": [], "name": "", "version": "", "pgo": false, "tune": false, "tuning": [], "fp-contract": false, "debug-symbols": false, "emulated-tests": false, "ship-untested": false, "recipe": true, "rebuild": false, "cibuildwheel-image": "", "ignored-cibuildwheel-keys": [], "before-all-was-given": false, "applied-recipe": null, "inherited-commands": [], "found-system-packages": [], "cleared": [], "not-followed": {}, "may-find-tests-on-host": false}', '{"shipped": ["x86_64_v1"], "untested": [], "left_out": []}', 'x86_64_v1', 'own', false, NULL, 1798791677.308973, 1, '5e8d71144ca1', 'worker', NULL, 1798791731.4057477, 1798806978.3759298, 1798791679.3132179, 1798791687.6237164, '[{"stage": "prepare", "level": null, "state": "passed", "started_at": 1798791679.3969047, "seconds": 1.312, "text": ""}, {"stage": "compile", "level": "x86_64_v1", "state": "passed", "started_at": 1798791680.708649, "seconds": 1.09, "text": ""}, {"stage": "assemble", "level": null, "state": "passed", "started_at": 1798791681.8116126, "seconds": 1.189, "text": ""}, {"stage": "audit", "level": null, "state": "passed", "started_at": 1798791683.0014331, "seconds": 0.018, "text": ""}, {"stage": "verify", "level": null, "state": "passed", "started_at": 1798791683.0190213, "seconds": 1.53, "text": ""}, {"stage": "verify", "level": "x86_64_v1", "state": "passed", "started_at": 1798791684.3877106, "seconds": 0.161, "text": "imported"}, {"stage": "emulate", "level": "x86_64_v1", "state": "passed", "started_at": 1798791684.549154, "seconds": 2.583, "text": "imported"}]', 29, 28, 2138, NULL, 'bb14eb6b747e561ab4bc8cf59cb896497ef501d97484c73b12efaf8f08e11ceb', NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (1, 1, 'succeeded', '3.11', 'x86_64', '{"system-packages": [], "before-all": "", "before-build": "", "before-test": "", "environment": "", "config-settings": "", "test-command": "python -c \"import followed\"", "test-requires": [], "test-extras": [], "test-groups": [], "test-sources": [], "find-tests": true, "accept-failure": [], "package-dir": "", "python": [], "levels": ["x86_64_v1", "x86_64_v3"], "archs": [], "image": "", "compare-command": "", "benchmark-command": "", "benchmark-requires": [], "workload": "", "drop-flags": [], "keep-baseline": [], "exclude-libraries": [], "must-contain": ["followed.so"], "accept-loss": [], "name": "followed", "version": "1.0", "pgo": false, "tune": false, "tuning": [], "fp-contract": false, "debug-symbols": false, "emulated-tests": false, "ship-untested": false, "recipe": true, "rebuild": false, "cibuildwheel-image": "", "ignored-cibuildwheel-keys": [], "before-all-was-given": false, "applied-recipe": null, "inherited-commands": [], "found-system-packages": [], "cleared": [], "not-followed": {}, "may-find-tests-on-host": false}', '{"shipped": ["x86_64_v1", "x86_64_v3"], "untested": [], "left_out": []}', 'x86_64_v3', 'followed', false, NULL, 1798791665.1614387, 1, '5e8d71144ca1', 'worker', NULL, 1798791722.308973, 1798806966.2724552, 1798791667.209359, 1798791678.1419213, '[{"stage": "prepare", "level": null, "state": "passed", "started_at": 1798791667.3836565, "seconds": 1.026, "text": ""}, {"stage": "compile", "level": "x86_64_v1", "state": "passed", "started_at": 1798791668.409332, "seconds": 1.378, "text": ""}, {"stage": "compile", "level": "x86_64_v3", "state": "passed", "started_at": 1798791668.4160159, "seconds": 1.309, "text": ""}, {"stage": "assemble", "level": null, "state": "passed", "started_at": 1798791669.7961104, "seconds": 1.581, "text": ""}, {"stage": "audit", "level": null, "state": "passed", "started_at": 1798791671.384146, "seconds": 0.043, "text": ""}, {"stage": "verify", "level": null, "state": "passed", "started_at": 1798791671.4273171, "seconds": 1.663, "text": ""}, {"stage": "verify", "level": "x86_64_v1", "state": "passed", "started_at": 1798791672.791021, "seconds": 0.186, "text": "tested"}, {"stage": "verify", "level": "x86_64_v3", "state": "passed", "started_at": 1798791672.981398, "seconds": 0.108, "text": "tested"}, {"stage": "emulate", "level": "x86_64_v1", "state": "passed", "started_at": 1798791673.090439, "seconds": 2.485, "text": "imported"}, {"stage": "emulate", "level": "x86_64_v3", "state": "passed", "started_at": 1798791675.5753183, "seconds": 2.135, "text": "imported"}]', 44, 43, 3507, NULL, 'f16c96554ac289ef78bb217e94c7b86152e377b500f163176d5eac3039b5d59d', 'followed-1.0-cp311-cp311-manylinux1_x86_64.manylinux_2_5_x86_64.whl', '19cf1f6fa0c23b0e89fe292644447ed8546548f1e521d9183fdfb9259e284ff6', NULL);
INSERT INTO public.jobs VALUES (3, 3, 'succeeded', '3.11', 'x86_64', '{"system-packages": [], "before-all": "", "before-build": "", "before-test": "", "environment": "", "config-settings": "", "test-command": "", "test-requires": [], "test-extras": [], "test-groups": [], "test-sources": [], "find-tests": true, "accept-failure": [], "package-dir": "", "python": [], "levels": ["x86_64_v1"], "archs": [], "image": "", "compare-command": "", "benchmark-command": "", "benchmark-requires": [], "workload": "", "drop-flags": [], "keep-baseline": [], "exclude-libraries": [], "must-contain": ["followed.so"], "accept-loss": [], "name": "followed", "version": "1.0", "pgo": false, "tune": false, "tuning": [], "fp-contract": false, "debug-symbols": false, "emulated-tests": false, "ship-untested": false, "recipe": true, "rebuild": false, "cibuildwheel-image": "", "ignored-cibuildwheel-keys": [], "before-all-was-given": false, "applied-recipe": null, "inherited-commands": [], "found-system-packages": [], "cleared": [], "not-followed": {}, "may-find-tests-on-host": false}', '{"shipped": ["x86_64_v1"], "untested": [], "left_out": []}', 'x86_64_v1', 'followed', false, NULL, 1798791693.4836297, 1, '5e8d71144ca1', 'worker', NULL, 1798791746.5075653, 1798806994.4875395, 1798791695.0042124, 1798791702.133525, '[{"stage": "prepare", "level": null, "state": "passed", "started_at": 1798791695.1018388, "seconds": 1.473, "text": ""}, {"stage": "compile", "level": "x86_64_v1", "state": "passed", "started_at": 1798791696.5754428, "seconds": 0.832, "text": ""}, {"stage": "assemble", "level": null, "state": "passed", "started_at": 1798791697.4180331, "seconds": 1.041, "text": ""}, {"stage": "audit", "level": null, "state": "passed", "started_at": 1798791698.459637, "seconds": 0.014, "text": ""}, {"stage": "verify", "level": null, "state": "passed", "started_at": 1798791698.473578, "seconds": 1.689, "text": ""}, {"stage": "verify", "level": "x86_64_v1", "state": "passed", "started_at": 1798791700.099841, "seconds": 0.05, "text": "imported"}, {"stage": "emulate", "level": "x86_64_v1", "state": "passed", "started_at": 1798791700.1625192, "seconds": 1.665, "text": "imported"}]', 29, 28, 2183, NULL, '0b25e716f21b13e6a043b55e228f737140cc2447fbc01eace5e88e746b56d2c8', 'followed-1.0-cp311-cp311-manylinux1_x86_64.manylinux_2_5_x86_64.whl', '19cf1f6fa0c23b0e89fe292644447ed8546548f1e521d9183fdfb9259e284ff6', NULL);


--
-- Data for Name: names; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.names VALUES ('reserved', true);


--
-- Data for Name: origins; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.origins VALUES ('followed', '345fc051234adde7f980682413c9b9295009523c72345b9b70a8e8e333cbb3a6', true);
INSERT INTO public.origins VALUES ('own', 'cd58ca0316033a00a52e104de597b05d34cb1bc8beb75ae7333374e799336462', false);


--
-- Data for Name: projects; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.projects VALUES ('followed');
INSERT INTO public.projects VALUES ('own');


--
-- Data for Name: services; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: tokens; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.tokens VALUES (1, 'first admin', 'admin', '[]', '901d2530ff01176e7fc4a669cc3f8e59f3f8488c24fc2a202b68dec87a299ed1', 'first admin', 1798791661.4066799, NULL);
INSERT INTO public.tokens VALUES (2, 'worker', 'worker', '[]', 'e095930696144975ee276889d8123b5554febf1a646fb9c5447e86903e13b2c1', NULL, 1798791661.7574694, NULL);
INSERT INTO public.tokens VALUES (3, 'upload', 'upload', '["own"]', '9657512124e023b7012464156b1c0e50bd2d72159ee3c4d90b5494a9a2173b1f', NULL, 1798791663.6167054, NULL);


--
-- Data for Name: wanted; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.wanted VALUES ('asked', '1.0', true, 1, 1798791691.4610467);


--
-- Data for Name: wheels; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.wheels VALUES ('followed-1.0-1-cp311-cp311-manylinux_2_34_x86_64.whl', 1, 'followed', '1.0', '>=3.9', 11115, '1b722d61b6cd3d137e94b40ee95b8084b2fa9c4e080b37b4f5aaf5c1121216d4', 'ec1ca3606bbae6ec9cd63cbe87dcb922ff63a849654e85d1257c409533372165', 'f16c96554ac289ef78bb217e94c7b86152e377b500f163176d5eac3039b5d59d', NULL, NULL, 1798791678.1561122, NULL);
INSERT INTO public.wheels VALUES ('own-1.0-2-cp311-cp311-manylinux_2_34_x86_64.whl', 2, 'own', '1.0', '>=3.9', 9240, 'aeebb33abb90a84d16cf8a7edd80e35937bbb6164a2ef07a21fe317717e54267', '459d87379e2dad9bcfb8dccafd1a42d15cd7bc8491f3c000b97e30be853f0bea', 'bb14eb6b747e561ab4bc8cf59cb896497ef501d97484c73b12efaf8f08e11ceb', NULL, NULL, 1798791687.6329484, 'a wrong constant');
INSERT INTO public.wheels VALUES ('followed-1.0-3-cp311-cp311-manylinux_2_34_x86_64.whl', 3, 'followed', '1.0', '>=3.9', 9362, '9e6404a56313fcc3a87baef56f6a24e14c4b0b5d7cb2a58cc2c1b1fed455fc1d', 'ec1ca3606bbae6ec9cd63cbe87dcb922ff63a849654e85d1257c409533372165', '0b25e716f21b13e6a043b55e228f737140cc2447fbc01eace5e88e746b56d2c8', NULL, NULL, 1798791702.144017, NULL);


--
-- Data for Name: workers; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.workers VALUES ('5e8d71144ca1', 'worker', 'AMD EPYC', 'x86_64', '["x86_64_v1", "x86_64_v2", "x86_64_v3"]', 'host', 14400, 1798791703.069883, true, false, 1798791702.5073702);


--
-- Name: builds_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.builds_id_seq', 3, true);


--
-- Name: clock_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.clock_id_seq', 1, false);


--
-- Name: groups_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.groups_id_seq', 1, true);


--
-- Name: jobs_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.jobs_id_seq', 3, true);


--
-- Name: tokens_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.tokens_id_seq', 3, true);


--
-- Name: alembic_version alembic_version_pkc; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);


--
-- Name: builds pk_builds; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.builds
    ADD CONSTRAINT pk_builds PRIMARY KEY (id);


--
-- Name: clock pk_clock; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.clock
    ADD CONSTRAINT pk_clock PRIMARY KEY (id);


--
-- Name: deliveries pk_deliveries; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT pk_deliveries PRIMARY KEY (build_id);


--
-- Name: event_batches pk_event_batches; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.event_batches
    ADD CONSTRAINT pk_event_batches PRIMARY KEY (job_id, last_id);


--
-- Name: expiries pk_expiries; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.expiries
    ADD CONSTRAINT pk_expiries PRIMARY KEY (sha256);


--
-- Name: followed_releases pk_followed_releases; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.followed_releases
    ADD CONSTRAINT pk_followed_releases PRIMARY KEY (project, version);


--
-- Name: follows pk_follows; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.follows
    ADD CONSTRAINT pk_follows PRIMARY KEY (name);


--
-- Name: groups pk_groups; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.groups
    ADD CONSTRAINT pk_groups PRIMARY KEY (id);


--
-- Name: jobs pk_jobs; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT pk_jobs PRIMARY KEY (id);


--
-- Name: names pk_names; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.names
    ADD CONSTRAINT pk_names PRIMARY KEY (name);


--
-- Name: origins pk_origins; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.origins
    ADD CONSTRAINT pk_origins PRIMARY KEY (project, sha256);


--
-- Name: projects pk_projects; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.projects
    ADD CONSTRAINT pk_projects PRIMARY KEY (name);


--
-- Name: services pk_services; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.services
    ADD CONSTRAINT pk_services PRIMARY KEY (id);


--
-- Name: tokens pk_tokens; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT pk_tokens PRIMARY KEY (id);


--
-- Name: wanted pk_wanted; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.wanted
    ADD CONSTRAINT pk_wanted PRIMARY KEY (name);


--
-- Name: wheels pk_wheels; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.wheels
    ADD CONSTRAINT pk_wheels PRIMARY KEY (filename);


--
-- Name: workers pk_workers; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.workers
    ADD CONSTRAINT pk_workers PRIMARY KEY (id);


--
-- Name: groups uq_groups_token_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.groups
    ADD CONSTRAINT uq_groups_token_id_key UNIQUE (token_id, key);


--
-- Name: tokens uq_tokens_sha256; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT uq_tokens_sha256 UNIQUE (sha256);


--
-- Name: ix_builds_fingerprint; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_builds_fingerprint ON public.builds USING btree (fingerprint);


--
-- Name: ix_builds_group_id_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_builds_group_id_id ON public.builds USING btree (group_id, id);


--
-- Name: ix_builds_likely_project; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_builds_likely_project ON public.builds USING btree (likely_project);


--
-- Name: ix_builds_project_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_builds_project_id ON public.builds USING btree (project, id);


--
-- Name: ix_builds_project_state_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_builds_project_state_id ON public.builds USING btree (project, state, id);


--
-- Name: ix_builds_source_sha256; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_builds_source_sha256 ON public.builds USING btree (source_sha256);


--
-- Name: ix_builds_state_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_builds_state_id ON public.builds USING btree (state, id);


--
-- Name: ix_builds_token_id_state; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_builds_token_id_state ON public.builds USING btree (token_id, state);


--
-- Name: ix_event_batches_created_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_event_batches_created_at ON public.event_batches USING btree (created_at);


--
-- Name: ix_expiries_expires_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_expiries_expires_at ON public.expiries USING btree (expires_at);


--
-- Name: ix_jobs_build_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_jobs_build_id ON public.jobs USING btree (build_id);


--
-- Name: ix_jobs_report_sha256; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_jobs_report_sha256 ON public.jobs USING btree (report_sha256);


--
-- Name: ix_jobs_state_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_jobs_state_id ON public.jobs USING btree (state, id);


--
-- Name: ix_wheels_build_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_wheels_build_id ON public.wheels USING btree (build_id);


--
-- Name: ix_wheels_metadata_sha256; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_wheels_metadata_sha256 ON public.wheels USING btree (metadata_sha256);


--
-- Name: ix_wheels_project; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_wheels_project ON public.wheels USING btree (project);


--
-- Name: ix_wheels_sha256; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_wheels_sha256 ON public.wheels USING btree (sha256);


--
-- Name: ix_wheels_symbols_filename; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_wheels_symbols_filename ON public.wheels USING btree (symbols_filename);


--
-- Name: ix_wheels_symbols_sha256; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_wheels_symbols_sha256 ON public.wheels USING btree (symbols_sha256);


--
-- Name: builds fk_builds_token_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.builds
    ADD CONSTRAINT fk_builds_token_id FOREIGN KEY (token_id) REFERENCES public.tokens(id);


--
-- Name: deliveries fk_deliveries_build_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT fk_deliveries_build_id FOREIGN KEY (build_id) REFERENCES public.builds(id);


--
-- Name: event_batches fk_event_batches_job_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.event_batches
    ADD CONSTRAINT fk_event_batches_job_id FOREIGN KEY (job_id) REFERENCES public.jobs(id);


--
-- Name: followed_releases fk_followed_releases_build_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.followed_releases
    ADD CONSTRAINT fk_followed_releases_build_id FOREIGN KEY (build_id) REFERENCES public.builds(id);


--
-- Name: followed_releases fk_followed_releases_project; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.followed_releases
    ADD CONSTRAINT fk_followed_releases_project FOREIGN KEY (project) REFERENCES public.follows(name);


--
-- Name: follows fk_follows_token_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.follows
    ADD CONSTRAINT fk_follows_token_id FOREIGN KEY (token_id) REFERENCES public.tokens(id);


--
-- Name: jobs fk_jobs_build_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT fk_jobs_build_id FOREIGN KEY (build_id) REFERENCES public.builds(id);


--
-- Name: wheels fk_wheels_build_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.wheels
    ADD CONSTRAINT fk_wheels_build_id FOREIGN KEY (build_id) REFERENCES public.builds(id);


--
-- PostgreSQL database dump complete
--


