BEGIN TRANSACTION;
CREATE TABLE attempts (      -- those that have ended
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    repeat INTEGER NOT NULL,
    attempt INTEGER NOT NULL,  -- counts on through a job's repeats
    state TEXT NOT NULL,
    outcome TEXT NOT NULL,
    PRIMARY KEY (run, position, attempt)
) WITHOUT ROWID;
INSERT INTO "attempts" VALUES(1,0,1,1,'done','{"reason":"it has no result yet","why_run":"it has no result yet","started":1798203943.9661,"log":"rymw9sn/0-1.log","seconds":0.001059,"cpu_seconds":0.000857,"exit_code":0,"ended":1798203944.048,"log_bytes":0,"digests":{"/data/sweep/1.bin":"4355a46b19d348dc2f57c046f8ef63d4"}}');
INSERT INTO "attempts" VALUES(1,1,1,1,'done','{"reason":"it has no result yet","why_run":"it has no result yet","started":1798203944.0488,"log":"rymw9sn/1-1.log","repeats":{"done":1,"failed":0,"reached":null},"seconds":0.001384,"cpu_seconds":0.001264,"exit_code":0,"metrics":[],"ended":1798203944.0584,"log_bytes":12,"digests":{},"warnings":[],"spoiled":false}');
INSERT INTO "attempts" VALUES(1,1,2,2,'done','{"reason":"1 of 3 repeats are done","why_run":"1 of 3 repeats are done","repeats":{"done":2,"failed":0,"reached":null},"started":1798203944.0762,"log":"rymw9sn/1-2.log","seconds":0.001445,"cpu_seconds":0.001303,"exit_code":0,"metrics":[],"ended":1798203944.0785,"log_bytes":12,"digests":{},"warnings":[],"spoiled":false}');
INSERT INTO "attempts" VALUES(1,1,3,3,'done','{"reason":"2 of 3 repeats are done","why_run":"2 of 3 repeats are done","repeats":{"done":3,"failed":0,"reached":null},"started":1798203944.0793,"log":"rymw9sn/1-3.log","seconds":0.001356,"cpu_seconds":0.001219,"exit_code":0,"metrics":[],"ended":1798203944.0814,"log_bytes":12,"digests":{},"warnings":[],"spoiled":false}');
INSERT INTO "attempts" VALUES(1,2,1,1,'done','{"reason":"it has no result yet","why_run":"it has no result yet","started":1798203944.0632,"log":"rymw9sn/2-1.log","seconds":0.00098,"cpu_seconds":0.000828,"exit_code":0,"ended":1798203944.0648,"log_bytes":0,"digests":{"/data/sweep/2.bin":"53c234e5e8472b6ac51c1ae1cab3fe06"}}');
INSERT INTO "attempts" VALUES(1,3,1,1,'done','{"reason":"it has no result yet","why_run":"it has no result yet","started":1798203944.0653,"log":"rymw9sn/3-1.log","repeats":{"done":1,"failed":0,"reached":null},"seconds":0.001264,"cpu_seconds":0.001151,"exit_code":0,"metrics":[],"ended":1798203944.0673,"log_bytes":12,"digests":{},"warnings":[],"spoiled":false}');
INSERT INTO "attempts" VALUES(1,3,2,2,'done','{"reason":"1 of 3 repeats are done","why_run":"1 of 3 repeats are done","repeats":{"done":2,"failed":0,"reached":null},"started":1798203944.0733,"log":"rymw9sn/3-2.log","seconds":0.00143,"cpu_seconds":0.001289,"exit_code":0,"metrics":[],"ended":1798203944.0756,"log_bytes":12,"digests":{},"warnings":[],"spoiled":false}');
INSERT INTO "attempts" VALUES(1,3,3,3,'done','{"reason":"2 of 3 repeats are done","why_run":"2 of 3 repeats are done","repeats":{"done":3,"failed":0,"reached":null},"started":1798203944.082,"log":"rymw9sn/3-3.log","seconds":0.00158,"cpu_seconds":0.001191,"exit_code":0,"metrics":[],"ended":1798203944.0846,"log_bytes":12,"digests":{},"warnings":[],"spoiled":false}');
INSERT INTO "attempts" VALUES(1,4,1,1,'failed','{"reason":"exited with 3","why_run":"it runs every time","started":1798203944.0679,"log":"rymw9sn/4-1.log","seconds":0.001259,"cpu_seconds":0.00114,"exit_code":3,"cause":"exit","ended":1798203944.0727,"log_bytes":14}');
CREATE TABLE jobs (
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    state TEXT NOT NULL,
    rank INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    keeper TEXT NOT NULL DEFAULT '',
    rounds INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    forced INTEGER NOT NULL DEFAULT 0,
    stopping INTEGER NOT NULL DEFAULT 0,
    spec TEXT NOT NULL,        -- JSON: plan.Job
    outcome TEXT NOT NULL DEFAULT '{}',
    PRIMARY KEY (run, position)
);
INSERT INTO "jobs" VALUES(1,0,6,'done',0,1,'',0,0,0,0,'{"id":"build[n=1]","step":"build","command":"echo 1 > 1.bin","cwd":"/data/sweep","params":{"n":1},"outputs":["1.bin"]}','{"reason":"it has no result yet","why_run":"it has no result yet","started":1798203943.9661,"log":"rymw9sn/0-1.log","seconds":0.001059,"cpu_seconds":0.000857,"exit_code":0,"ended":1798203944.048,"log_bytes":0,"digests":{"/data/sweep/1.bin":"4355a46b19d348dc2f57c046f8ef63d4"}}');
INSERT INTO "jobs" VALUES(1,1,19,'done',0,3,'',3,0,0,0,'{"id":"bench[n=1]","step":"bench","command":"echo took $(( 100 * 1 + RANDOM % 5 )) ms","cwd":"/data/sweep","params":{"n":1},"needs":["build[n=1]"],"metrics":{"time":{"regex":"took (\\d+)","unit":"ms","better":"lower"}},"repeat":{"max":3}}','{"reason":"2 of 3 repeats are done","why_run":"2 of 3 repeats are done","repeats":{"done":3,"failed":0,"reached":null},"started":1798203944.0793,"log":"rymw9sn/1-3.log","seconds":0.001395,"cpu_seconds":0.001219,"exit_code":0,"metrics":[{"name":"time","labels":{},"value":104.0,"unit":"ms","better":"lower","samples":[104.0,104.0,104.0],"stddev":null,"detail":false,"repeats":3},{"name":"seconds","labels":{},"value":0.001395,"unit":"s","better":"lower","samples":[0.001384,0.001445,0.001356],"stddev":null,"detail":true,"repeats":3}],"ended":1798203944.0814,"log_bytes":12,"digests":{},"repeat_logs":["rymw9sn/1-1.log","rymw9sn/1-2.log","rymw9sn/1-3.log"],"repeat_seconds":[0.001384,0.001445,0.001356],"warnings":[],"spoiled":false}');
INSERT INTO "jobs" VALUES(1,2,10,'done',0,1,'',0,0,0,0,'{"id":"build[n=2]","step":"build","command":"echo 2 > 2.bin","cwd":"/data/sweep","params":{"n":2},"outputs":["2.bin"]}','{"reason":"it has no result yet","why_run":"it has no result yet","started":1798203944.0632,"log":"rymw9sn/2-1.log","seconds":0.00098,"cpu_seconds":0.000828,"exit_code":0,"ended":1798203944.0648,"log_bytes":0,"digests":{"/data/sweep/2.bin":"53c234e5e8472b6ac51c1ae1cab3fe06"}}');
INSERT INTO "jobs" VALUES(1,3,21,'done',0,3,'',3,0,0,0,'{"id":"bench[n=2]","step":"bench","command":"echo took $(( 100 * 2 + RANDOM % 5 )) ms","cwd":"/data/sweep","params":{"n":2},"needs":["build[n=2]"],"metrics":{"time":{"regex":"took (\\d+)","unit":"ms","better":"lower"}},"repeat":{"max":3}}','{"reason":"2 of 3 repeats are done","why_run":"2 of 3 repeats are done","repeats":{"done":3,"failed":0,"reached":null},"started":1798203944.082,"log":"rymw9sn/3-3.log","seconds":0.0014246666666666667,"cpu_seconds":0.001191,"exit_code":0,"metrics":[{"name":"time","labels":{},"value":203.0,"unit":"ms","better":"lower","samples":[201.0,204.0,204.0],"stddev":null,"detail":false,"repeats":3},{"name":"seconds","labels":{},"value":0.0014246666666666667,"unit":"s","better":"lower","samples":[0.001264,0.00143,0.00158],"stddev":null,"detail":true,"repeats":3}],"ended":1798203944.0846,"log_bytes":12,"digests":{},"repeat_logs":["rymw9sn/3-1.log","rymw9sn/3-2.log","rymw9sn/3-3.log"],"repeat_seconds":[0.001264,0.00143,0.00158],"warnings":[],"spoiled":false}');
INSERT INTO "jobs" VALUES(1,4,14,'failed',0,1,'',0,0,0,0,'{"id":"broken","step":"broken","command":"echo no such model; exit 3","cwd":"/data/sweep","always":true}','{"reason":"exited with 3","why_run":"it runs every time","started":1798203944.0679,"log":"rymw9sn/4-1.log","seconds":0.001259,"cpu_seconds":0.00114,"exit_code":3,"cause":"exit","ended":1798203944.0727,"log_bytes":14}');
CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    digest TEXT NOT NULL,      -- equal for the same command, which attaches instead of queuing twice
    about TEXT NOT NULL,       -- JSON: the plan without its jobs and groups
    setup TEXT NOT NULL,       -- JSON: groups, context, options and how many GPUs it may use
    provenance TEXT NOT NULL,
    queued REAL NOT NULL,
    ended REAL,
    counts TEXT NOT NULL DEFAULT 'null',  -- JSON: its jobs by state, once it has ended
    cancelled INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "runs" VALUES(1,'rymw9sn','023f1c2cbee7ee3c35e9c6a72f24b5b0','{"profile":"sweep","source":"/data/sweep/sweep.toml","workdir":"/data/sweep","steps":["build","bench","broken"],"limit":1,"fail_fast":false,"slurm":false,"files":{},"probes":{}}','{"groups":[],"context":{"env":{"PATH":"/usr/bin:/bin","TUI_BENCH_HOME":"/data/state","LC_CTYPE":"C.UTF-8"},"settings":{"umask":18,"nice":0,"limits":{"AS":[-1,-1],"CORE":[0,-1],"CPU":[-1,-1],"DATA":[-1,-1],"FSIZE":[-1,-1],"MEMLOCK":[8388608,8388608],"NOFILE":[20000,20000],"NPROC":[96345,96345],"RTPRIO":[0,0],"STACK":[8388608,-1]},"cpus":[0,1]}},"options":{"force":false,"keep_existing":false,"share_gpus":false},"gpus":0}','{"hostname":"vm","os":"Debian GNU/Linux 12 (bookworm), Linux 7.3.0-fc-v793","cpu":"AMD EPYC (2 threads)","git":null}',1.79820394396174907682e+09,1.79820394408523344994e+09,'{"done":4,"failed":1}',0);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "settings" VALUES('seal','null');
CREATE TABLE successes (     -- each job's last
    key TEXT PRIMARY KEY,
    command BLOB NOT NULL,
    success TEXT NOT NULL,
    outcome TEXT NOT NULL
);
INSERT INTO "successes" VALUES('78fb649f80f0c55dec868c11822b4050',X'6563686F2031203E20312E62696E','{"host":"vm","fingerprint":{"command":"c0041df6319525209484b5e1a5572823","cwd":"/data/sweep"},"inputs":{},"outputs":{"/data/sweep/1.bin":["4355a46b19d348dc2f57c046f8ef63d4","2:1798203944047610390:1798203944047610390"]},"reading":""}','{"reason":"it has no result yet","why_run":"it has no result yet","started":1798203943.9661,"log":"rymw9sn/0-1.log","seconds":0.001059,"cpu_seconds":0.000857,"exit_code":0,"ended":1798203944.048,"log_bytes":0,"digests":{"/data/sweep/1.bin":"4355a46b19d348dc2f57c046f8ef63d4"}}');
INSERT INTO "successes" VALUES('d96fe43943ca9e1a2dc4b3591c87e738',X'6563686F2032203E20322E62696E','{"host":"vm","fingerprint":{"command":"aa22f4f0d47387769f6bebe180a1158b","cwd":"/data/sweep"},"inputs":{},"outputs":{"/data/sweep/2.bin":["53c234e5e8472b6ac51c1ae1cab3fe06","2:1798203944064556523:1798203944064556523"]},"reading":""}','{"reason":"it has no result yet","why_run":"it has no result yet","started":1798203944.0632,"log":"rymw9sn/2-1.log","seconds":0.00098,"cpu_seconds":0.000828,"exit_code":0,"ended":1798203944.0648,"log_bytes":0,"digests":{"/data/sweep/2.bin":"53c234e5e8472b6ac51c1ae1cab3fe06"}}');
INSERT INTO "successes" VALUES('6b5296155904423e5f4bf4a20ef5d30f',X'6563686F20746F6F6B2024282820313030202A2031202B2052414E444F4D20252035202929206D73','{"host":"vm","fingerprint":{"command":"9c636ebc914463aecbb88a7463552729","cwd":"/data/sweep","upstream":{"/data/sweep/1.bin":"4355a46b19d348dc2f57c046f8ef63d4"}},"inputs":{},"outputs":{},"reading":"4aed86c9dac86ba71f74ed32a3fdaded"}','{"reason":"2 of 3 repeats are done","why_run":"2 of 3 repeats are done","repeats":{"done":3,"failed":0,"reached":null},"started":1798203944.0793,"log":"rymw9sn/1-3.log","seconds":0.001395,"cpu_seconds":0.001219,"exit_code":0,"metrics":[{"name":"time","labels":{},"value":104.0,"unit":"ms","better":"lower","samples":[104.0,104.0,104.0],"stddev":null,"detail":false,"repeats":3},{"name":"seconds","labels":{},"value":0.001395,"unit":"s","better":"lower","samples":[0.001384,0.001445,0.001356],"stddev":null,"detail":true,"repeats":3}],"ended":1798203944.0814,"log_bytes":12,"digests":{},"repeat_logs":["rymw9sn/1-1.log","rymw9sn/1-2.log","rymw9sn/1-3.log"],"repeat_seconds":[0.001384,0.001445,0.001356],"warnings":[],"spoiled":false}');
INSERT INTO "successes" VALUES('a380e9a9916fe96f996478911d37e7ba',X'6563686F20746F6F6B2024282820313030202A2032202B2052414E444F4D20252035202929206D73','{"host":"vm","fingerprint":{"command":"c25727966c32d1e01bfbf3e72d8f693e","cwd":"/data/sweep","upstream":{"/data/sweep/2.bin":"53c234e5e8472b6ac51c1ae1cab3fe06"}},"inputs":{},"outputs":{},"reading":"4aed86c9dac86ba71f74ed32a3fdaded"}','{"reason":"2 of 3 repeats are done","why_run":"2 of 3 repeats are done","repeats":{"done":3,"failed":0,"reached":null},"started":1798203944.082,"log":"rymw9sn/3-3.log","seconds":0.0014246666666666667,"cpu_seconds":0.001191,"exit_code":0,"metrics":[{"name":"time","labels":{},"value":203.0,"unit":"ms","better":"lower","samples":[201.0,204.0,204.0],"stddev":null,"detail":false,"repeats":3},{"name":"seconds","labels":{},"value":0.0014246666666666667,"unit":"s","better":"lower","samples":[0.001264,0.00143,0.00158],"stddev":null,"detail":true,"repeats":3}],"ended":1798203944.0846,"log_bytes":12,"digests":{},"repeat_logs":["rymw9sn/3-1.log","rymw9sn/3-2.log","rymw9sn/3-3.log"],"repeat_seconds":[0.001264,0.00143,0.00158],"warnings":[],"spoiled":false}');
CREATE INDEX jobs_by_revision ON jobs (run, revision);
COMMIT;
PRAGMA user_version = 1;
