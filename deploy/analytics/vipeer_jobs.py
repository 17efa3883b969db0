#!/usr/bin/env python3
"""Runs one of ViPeeR's analytics jobs on Spark or on Hadoop Streaming.

Launch says which stages each kind of job has, as package planner/jobs does for a
fleet. An Engine runs a stage and reaches the cluster's files. Whatever needs to
understand a flag or a log is asked of vipeer itself.

This is one file so that spark-submit needs nothing else: Spark sends the functions
of the main module to its executors.
"""

import argparse
import gzip
import io
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple, Protocol

# What tasks find beside them. Hadoop's local mode links these into the current
# folder, so they are not what a user would call a file.
PROGRAM, SIDE, FLEET = "vipeer-program", "vipeer-side", "vipeer-fleet.yaml"

# The flags of `vipeer jobs run` that take a value, and those that do not.
VALUES = "top from until horizon every seed generations time gap columns".split()
SWITCHES = ["by-region", "skip-bad"]

DEFAULT_TASKS = 8
DEMES = 4  # place.DemeCount. Another number is slower, but gives the same result.
MOST_REDUCES, BYTES_PER_REDUCE = 32, 1 << 30
WHOLE = 1 << 60  # A split size that no file reaches.
HEAD_BYTES, HEAD_LINES = 1 << 20, 200  # Within which a log's first row is.


class Failure(Exception):
    """Ends the job with a message for the operator."""


class File(NamedTuple):
    path: str
    size: int
    folder: bool = False


@dataclass(frozen=True)
class Step:
    name: str
    flags: Sequence[str] = ()

    def command(self) -> list[str]:
        """Returns the arguments that run it in the folder of shipped files."""
        return [f"./{PROGRAM}", "jobs", "step", self.name, *self.flags]


@dataclass(frozen=True)
class Stage:
    """A map task for each split of some files, and perhaps reduce tasks."""

    files: Sequence[File]
    map: Step
    reduce: Step | None = None
    reduces: int = 0
    split: int = WHOLE
    header: bytes = b""  # Goes before each split that is not its file's first.


class Engine(Protocol):
    def glob(self, pattern: str) -> list[File]: ...

    def head(self, path: str) -> bytes:
        """Returns a file's first HEAD_BYTES."""

    def get(self, path: str, local: Path) -> None: ...

    def put(self, local: Path, path: str) -> None: ...

    def make_folder(self, path: str) -> None: ...

    def rename(self, path: str, to: str) -> None: ...

    def remove(self, path: str) -> None: ...

    def ship(self, local: Path) -> None:
        """Gives a file to the tasks of all later stages."""

    def run(self, stage: Stage, output: str) -> None:
        """Writes a stage's lines to part files in a new folder."""


def literal(path: str) -> str:
    """Returns the Hadoop pattern that matches only this path.

    A list of inputs is cut at every comma outside braces, escaped or not.
    """
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path).replace(",", r"{\,}")


def text(output: bytes) -> str:
    return output.decode(errors="replace").strip()


def pipe(step: Step, folder: str | Path, data: Iterable[bytes]) -> Iterator[bytes]:
    """Yields the lines that a step makes of some bytes, once it has succeeded.

    RDD.pipe would lose the step's message, and wait for ever if reading the input
    failed, since it does that in a thread that nobody watches.
    """
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        # A step that stops reading says why, and that is the better message.
        with (
            suppress(BrokenPipeError),
            subprocess.Popen(
                step.command(),
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=errors,
            ) as process,
        ):
            assert process.stdin
            process.stdin.writelines(data)
        status = process.wait()
        errors.seek(0)
        said = text(errors.read())
        if status != 0:
            raise Failure(f"step {step.name} ended with status {status}: {said}")
        if said:
            print(said, file=sys.stderr)
        out.seek(0)
        yield from out


def spark_task(step: Step, data: Iterable[bytes]) -> Iterator[bytes]:
    from pyspark import SparkFiles

    return pipe(step, Path(SparkFiles.get(PROGRAM)).parent, data)


def spark_map(stage: Stage, records: Iterable[tuple[int, str]]) -> Iterator[bytes]:
    def lines() -> Iterator[bytes]:
        for number, (offset, line) in enumerate(records):
            if number == 0 and offset > 0:
                yield stage.header
            yield line.encode() + b"\n"

    return spark_task(stage.map, lines())


def key_hash(key: bytes) -> int:
    """Gives neighbouring digits, which are the keys of demes, different tasks."""
    return int(key) if len(key) == 1 and key.isdigit() else zlib.crc32(key)


class Spark:
    """Takes its master and all other settings from spark-submit."""

    def __init__(self, name: str) -> None:
        try:
            from pyspark import SparkConf, SparkContext
        except ImportError:
            raise Failure("found no pyspark; start this with spark-submit") from None
        self.context = SparkContext(
            conf=SparkConf().setIfMissing("spark.app.name", name)
        )
        # PySpark's own handler calls Java in the middle of another call.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # PySpark has no public way to Hadoop's file systems.
        java: Any = self.context._jvm
        self.path = java.org.apache.hadoop.fs.Path
        self.settings = self.context._jsc.hadoopConfiguration()

    @contextmanager
    def system(self, path: str) -> Iterator[Any]:
        """Gives a path's file system, and makes one line of what Java throws."""
        from py4j.protocol import Py4JJavaError
        from pyspark.errors import PySparkException

        try:
            yield self.path(path).getFileSystem(self.settings)
        except (Py4JJavaError, PySparkException) as error:
            if step := re.search(r"Failure: (step .*)", str(error)):
                raise Failure(step[1]) from None
            cause = error.java_exception if isinstance(error, Py4JJavaError) else error
            raise Failure(f"{path}: {cause}") from None

    def glob(self, pattern: str) -> list[File]:
        with self.system(pattern) as system:
            return [
                File(found.getPath().toString(), found.getLen(), found.isDirectory())
                for found in system.globStatus(self.path(pattern)) or []
            ]

    def head(self, path: str) -> bytes:
        with self.system(path) as system:
            stream = system.open(self.path(path))
            try:
                return bytes(stream.readNBytes(HEAD_BYTES))
            finally:
                stream.close()

    def get(self, path: str, local: Path) -> None:
        with self.system(path) as system:
            system.copyToLocalFile(False, self.path(path), self.path(str(local)), True)

    def put(self, local: Path, path: str) -> None:
        with self.system(path) as system:
            system.copyFromLocalFile(self.path(str(local)), self.path(path))

    def make_folder(self, path: str) -> None:
        with self.system(path) as system:
            if not system.mkdirs(self.path(path)):
                raise Failure(f"cannot make {path}; choose another output")

    def rename(self, path: str, to: str) -> None:
        with self.system(path) as system:
            if not system.rename(self.path(path), self.path(to)):
                raise Failure(f"cannot move the result to {to}; choose another output")

    def remove(self, path: str) -> None:
        with self.system(path) as system:
            system.delete(self.path(path), True)

    def ship(self, local: Path) -> None:
        self.context.addFile(local.as_uri())

    def run(self, stage: Stage, output: str) -> None:
        split = "mapreduce.input.fileinputformat.split."
        with self.system(output):
            records: Any = self.context.newAPIHadoopFile(
                ",".join(literal(file.path) for file in stage.files),
                "org.apache.hadoop.mapreduce.lib.input.TextInputFormat",
                "org.apache.hadoop.io.LongWritable",
                "org.apache.hadoop.io.Text",
                conf={split + end: str(stage.split) for end in ("minsize", "maxsize")},
            )
            lines = records.mapPartitions(partial(spark_map, stage))
            if stage.reduce:
                lines = (
                    lines.keyBy(lambda line: line.partition(b"\t")[0])
                    .partitionBy(stage.reduces, key_hash)
                    .values()
                    .mapPartitions(partial(spark_task, stage.reduce))
                )
            try:
                lines.map(lambda line: line.removesuffix(b"\n")).saveAsTextFile(output)
            except BaseException:
                self.context.stop()  # Or tasks would write on after the clean-up.
                raise


class Hadoop:
    """Works through the hadoop command."""

    def __init__(self, jar: str | None, settings: list[str], scratch: Path) -> None:
        home = os.environ.get("HADOOP_HOME")
        program = shutil.which("hadoop") or home and shutil.which(f"{home}/bin/hadoop")
        if not program:
            raise Failure("found no hadoop command; put it on PATH, or set HADOOP_HOME")
        tools = Path(home or Path(program).resolve().parents[1], "share/hadoop/tools")
        found = jar or next(tools.glob("lib/hadoop-streaming*.jar"), None)
        if not found or not Path(found).is_file():
            raise Failure("found no hadoop-streaming.jar; name it with --streaming-jar")
        self.program, self.jar, self.scratch = program, str(found), scratch
        self.settings = [word for setting in settings for word in ("-D", setting)]
        self.shipped: list[Path] = []

    def shell(self, *arguments: str) -> list[str]:
        return [self.program, "fs", *self.settings, *arguments]

    def fs(self, *arguments: str, stdout: Any = subprocess.PIPE) -> bytes:
        done = subprocess.run(
            self.shell(*arguments), stdout=stdout, stderr=subprocess.PIPE
        )
        if done.returncode != 0:
            raise Failure(f"hadoop fs {shlex.join(arguments)}: {text(done.stderr)}")
        return done.stdout or b""

    def glob(self, pattern: str) -> list[File]:
        try:
            listing = os.fsdecode(self.fs("-ls", "-d", pattern))
        except Failure as failure:
            if "No such file or directory" in str(failure):
                return []
            raise
        # The mode, copies, owner, group, size, day, time and path.
        rows = re.findall(r"^([-d]).*? (\d+) [\d-]{10} \d\d:\d\d (.+)$", listing, re.M)
        return [File(path, int(size), mode == "d") for mode, size, path in rows]

    def head(self, path: str) -> bytes:
        with subprocess.Popen(
            self.shell("-cat", literal(path)),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # It complains that the rest is not read.
        ) as process:
            assert process.stdout
            head: bytes = process.stdout.read(HEAD_BYTES)
        if len(head) < HEAD_BYTES and process.returncode != 0:
            raise Failure(f"cannot read {path}; `hadoop fs -cat` says why")
        return head

    def get(self, path: str, local: Path) -> None:
        with local.open("wb") as file:
            self.fs("-cat", literal(path), stdout=file)

    def put(self, local: Path, path: str) -> None:
        self.fs("-put", local.as_uri(), path)

    def make_folder(self, path: str) -> None:
        self.fs("-mkdir", "-p", path)

    def rename(self, path: str, to: str) -> None:
        self.fs("-mv", literal(path), to)

    def remove(self, path: str) -> None:
        self.fs("-rm", "-r", "-f", "-skipTrash", literal(path))

    def ship(self, local: Path) -> None:
        self.shipped.append(local)

    def script(self, role: str, step: Step, header: bytes = b"") -> Path:
        """Writes a step as a script: Streaming cuts a command by rules of its own."""
        command = "exec " + shlex.join(step.command())
        if header:
            command = (
                '[ "${mapreduce_map_input_start:?}" != 0 ] || ' + command + "\n"
                f"{{ printf %s {shlex.quote(os.fsdecode(header))}; cat; }} | {command}"
            )
        script = self.scratch / f"vipeer-{role}.sh"
        script.write_bytes(os.fsencode(command + "\n"))
        return script

    def run(self, stage: Stage, output: str) -> None:
        scripts = {"-mapper": self.script("map", stage.map, stage.header)}
        if stage.reduce:
            scripts["-reducer"] = self.script("reduce", stage.reduce)
        size = sum(file.size for file in stage.files)
        settings = {
            "mapreduce.job.name": f"vipeer {stage.map.name}",
            "mapreduce.job.maps": 1 + size // stage.split,
            "mapreduce.job.reduces": stage.reduces,
            "mapreduce.input.fileinputformat.split.minsize": stage.split,
            "mapreduce.output.fileoutputformat.compress": "false",
            "mapreduce.task.timeout": 0,  # A search is silent until it ends.
            "stream.non.zero.exit.is.failure": "true",
            # Or else a line of JSON would get a tab behind it.
            f"stream.{'reduce' if stage.reduce else 'map'}.output": "keyonlytext",
        }
        command = [self.program, "jar", self.jar]
        for name, value in settings.items():
            command += ["-D", f"{name}={value}"]
        files = ",".join(file.as_uri() for file in [*self.shipped, *scripts.values()])
        command += [*self.settings, "-files", files, "-output", output]
        for file in stage.files:
            command += ["-input", literal(file.path)]
        for option, script in scripts.items():
            command += [option, f"/bin/sh {script.name}"]
        if subprocess.run(command, stdout=sys.stderr).returncode != 0:
            raise Failure(
                f"the stage of {stage.map.name} failed; see its tasks' stderr"
            )


def files_in(engine: Engine, pattern: str) -> Iterator[File]:
    """Yields what a pattern names, and all below it, but for what Hadoop hides."""
    for file in sorted(engine.glob(pattern)):
        if file.path.rpartition("/")[2].startswith(("_", ".")):
            continue
        if file.folder:
            yield from files_in(engine, literal(file.path) + "/*")
        elif file.size > 0:
            yield file


class Job:
    """What the operator has asked for, and the folder of what its tasks need."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        program = shutil.which(options.vipeer)
        if not program:
            raise Failure(f"found no program {options.vipeer}; name it with --vipeer")
        shutil.copy(program, folder / PROGRAM)
        given = vars(options)
        self.flags = [f"--{name}" for name in SWITCHES if given[name]]
        self.flags += [f"--{n}={value}" for n in VALUES for value in given[n] or []]
        if options.fleet:
            shutil.copyfile(options.fleet, folder / FLEET)
            self.flags.append(f"--fleet={FLEET}")
        self.check()

    def check(self) -> None:
        """Has vipeer judge the flags, before the cluster is asked for anything."""
        command = [self.folder / PROGRAM, "jobs", "run", self.options.kind, *self.flags]
        if self.options.tasks:
            command.append(f"--tasks={self.options.tasks}")
        # It misses the input only if all else is in order.
        said = text(subprocess.run(command, capture_output=True).stderr)
        if "name the file" not in said:
            raise Failure(said.removeprefix("vipeer: "))
        list(pipe(self.step("popularity-reduce"), self.folder, []))  # Loads the fleet.

    def step(self, name: str, side: bool = False) -> Step:
        return Step(name, [*self.flags, f"--side={SIDE}"] if side else self.flags)

    def reader(self, name: str, *more: str) -> Step:
        """Returns a step that reads a log as the job does, but keeps all times."""
        kept = ("--columns=", "--fleet=", *more)
        return Step(name, [flag for flag in self.flags if flag.startswith(kept)])

    def header(self, step: str, head: bytes) -> bytes:
        """Returns the lines of a log's start that its later rows need before them.

        A header is the line with which a step first accepts the log, if it has not
        found a row by then. One in a comment is accepted only along with a row.
        """
        lines = io.BytesIO(head.removeprefix(b"\xef\xbb\xbf")).readlines()[:HEAD_LINES]
        for last, line in enumerate(lines):
            if line.lstrip().startswith(b"{"):
                return b""
            if line.strip() and not line.startswith(b"#"):
                with suppress(Failure):
                    if list(pipe(self.reader(step), self.folder, lines[: last + 1])):
                        break
                    # Or it is a request that is no view, and has a time.
                    if re.search(rb"\d\d:\d\d:\d\d|\d{9}", line):
                        break
                    return line
        comments = list(takewhile(lambda line: line.strip()[:1] in b"#", lines))
        return b"".join([c for c in comments if c.startswith(b"#Fields:")] or comments)


class Launch:
    """One run of a job. Each kind's method returns the folder that has its result."""

    def __init__(self, job: Job, engine: Engine, files: list[File], work: str) -> None:
        self.job, self.engine, self.files, self.work = job, engine, files, work
        self.options, self.numbers = job.options, count(1)

    def popularity(self) -> str:
        return self.count_rows("popularity-map", "popularity-reduce")

    def traffic(self) -> str:
        return self.count_rows("traffic-map", "traffic-reduce")

    def similarity(self) -> str:
        return self.run(Stage(self.parts(), self.job.step("similarity-map", side=True)))

    def recommend(self) -> str:
        parts, step = self.parts(), self.job.step("recommend-map", side=True)
        if vars(self.options)["by-region"]:
            return self.run(Stage(parts, step, self.job.step("popularity-reduce"), 1))
        return self.run(Stage(parts, step))

    def forecast(self) -> str:
        return self.run(Stage(self.inputs([self.packed()]), self.job.step("forecast")))

    def place(self) -> str:
        return self.run(Stage(self.inputs([self.instance()]), self.job.step("place")))

    def demes(self) -> str:
        self.ship_side(self.instance())
        regroup = self.job.step("demes-map", side=True)
        breed = self.job.step("demes-reduce", side=True)
        generation = b"\n"  # An empty file would get no task.
        while True:
            # One task has to see all demes, so they are joined on the way.
            inputs = self.inputs([[generation]])
            bred = self.run(Stage(inputs, regroup, breed, DEMES))
            generation = b"".join(
                self.read(files_in(self.engine, literal(bred) + "/*"))
            )
            if generation.startswith(b"{"):
                return bred
            if not generation:
                raise Failure(f"{bred} has neither demes nor a placement")
            self.engine.remove(bred)
            self.engine.remove(inputs[0].path)

    def count_rows(self, first: str, second: str) -> str:
        split = self.options.split_size or WHOLE
        cut = [f for f in self.files if f.size > split and not f.path.endswith(".gz")]
        headers = {self.job.header(first, self.engine.head(f.path)): f for f in cut}
        if len(headers) > 1:
            one, other, *_ = headers.values()
            raise Failure(
                f"{one.path} and {other.path} have different headers; "
                "leave out --split-size, so that each file is read whole"
            )
        size = sum(file.size for file in self.files)
        reduces = self.options.reduces or min(
            1 + size // BYTES_PER_REDUCE, MOST_REDUCES
        )
        steps = self.job.step(first), self.job.step(second)
        return self.run(Stage(self.files, *steps, reduces, split, b"".join(headers)))

    def parts(self) -> list[File]:
        """Ships the log, and returns inputs that tell each task its part of it."""
        self.ship_side(self.packed())
        tasks = self.options.tasks or DEFAULT_TASKS
        return self.inputs([b"%d/%d\n" % (i + 1, tasks)] for i in range(tasks))

    def packed(self) -> Iterator[bytes]:
        pack = self.job.reader("pack", "--skip-bad")
        return pipe(pack, self.job.folder, self.read(self.files))

    def instance(self) -> Iterator[bytes]:
        if len(self.files) > 1:
            raise Failure(f"an instance is one file, not {len(self.files)}; name one")
        return self.read(self.files)

    def read(self, files: Iterable[File]) -> Iterator[bytes]:
        """Yields the text of the cluster's files, each ending with a whole line."""
        local = self.job.folder / "fetched"
        for file in files:
            self.engine.get(file.path, local)
            with local.open("rb") as raw:
                packed = raw.peek(2).startswith(b"\x1f\x8b")
                plain, block = gzip.GzipFile(fileobj=raw) if packed else raw, b"\n"
                try:
                    while more := plain.read(1 << 20):
                        yield (block := more)
                except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                    raise Failure(f"{file.path} is damaged: {error}") from None
            if not block.endswith(b"\n"):
                yield b"\n"
            local.unlink()

    def ship_side(self, data: Iterable[bytes]) -> None:
        with (self.job.folder / SIDE).open("wb") as side:
            side.writelines(data)
        self.engine.ship(self.job.folder / SIDE)

    def inputs(self, contents: Iterable[Iterable[bytes]]) -> list[File]:
        """Puts a file on the cluster for each map task."""
        remote, files = f"{self.work}/input-{next(self.numbers)}", []
        with tempfile.TemporaryDirectory(dir=self.job.folder) as local:
            for number, data in enumerate(contents):
                with Path(local, f"{number:05}").open("wb") as file:
                    file.writelines(data)
                    files.append(File(f"{remote}/{number:05}", file.tell()))
            self.engine.put(Path(local), remote)
        return files

    def run(self, stage: Stage) -> str:
        output = f"{self.work}/output-{next(self.numbers)}"
        self.engine.run(stage, output)
        return output


KINDS = {
    "popularity": Launch.popularity,
    "similarity": Launch.similarity,
    "recommend": Launch.recommend,
    "forecast": Launch.forecast,
    "place": Launch.place,
    "demes": Launch.demes,
    "traffic": Launch.traffic,
}


def launch(job: Job, engine: Engine) -> None:
    """Makes the output appear whole or not at all, and leaves nothing else."""
    output = job.options.output.rstrip("/")

    def refuse_existing() -> None:
        if not output or engine.glob(literal(output)):
            raise Failure(
                f"{job.options.output} exists; remove it, or name a new folder"
            )

    refuse_existing()
    files: dict[File, None] = {}  # In order, and each once.
    for pattern in job.options.inputs:
        if not (found := dict.fromkeys(files_in(engine, pattern))):
            raise Failure(f"{pattern} names no file with anything in it")
        files |= found
    for name in [PROGRAM, FLEET] if job.options.fleet else [PROGRAM]:
        engine.ship(job.folder / name)
    parent, slash, _ = output.rpartition("/")
    work = f"{parent}{slash}_vipeer-{secrets.token_hex(6)}"
    engine.make_folder(work)
    try:
        result = KINDS[job.options.kind](Launch(job, engine, list(files), work))
        refuse_existing()  # A rename would move the result into it.
        engine.rename(result, output)
    finally:
        clean_up(engine, work)


def clean_up(engine: Engine, work: str) -> None:
    """Never fails, so as not to hide why the job has."""
    for tries_left in (2, 1, 0):  # After an interrupt, Py4J may lose a call.
        try:
            return engine.remove(work)
        except Exception as error:
            if not tries_left:
                print(f"note: {work} is left; remove it ({error})", file=sys.stderr)


def positive(value: str) -> int:
    if not value.isdecimal() or int(value) < 1:
        raise argparse.ArgumentTypeError(f"{value!r} is no count; give 1 or more")
    return int(value)


def byte_size(value: str) -> int:
    if not (match := re.fullmatch(r"([1-9]\d{0,5})([KMG])iB", value)):
        raise argparse.ArgumentTypeError(f"{value!r} is no size; write it as in 128MiB")
    return int(match[1]) << {"K": 10, "M": 20, "G": 30}[match[2]]


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Runs one of ViPeeR's analytics jobs on Spark or Hadoop Streaming.",
        usage="%(prog)s ENGINE KIND INPUT... --output FOLDER [flags]",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("engine", choices=["spark", "hadoop"])
    add("kind", choices=KINDS)
    add("inputs", nargs="+", metavar="INPUT", help="a file, a folder or a pattern")
    add("--output", required=True, metavar="FOLDER", help="a new one, for the result")
    add("--vipeer", default="vipeer", metavar="FILE", help="the program to ship")
    add("--split-size", type=byte_size, metavar="SIZE", help="cut up larger files")
    add("--reduces", type=positive, metavar="N", help="reduce tasks (1 for each GiB)")
    add = parser.add_argument_group("for Hadoop").add_argument
    add("--streaming-jar", metavar="FILE", help="if it is not under HADOOP_HOME")
    add("-D", action="append", default=[], dest="settings", metavar="NAME=VALUE")
    add = parser.add_argument_group("as in `vipeer jobs run --help`").add_argument
    add("--fleet", metavar="FILE")
    add("--tasks", type=positive, metavar="N")
    for name in VALUES:
        add(f"--{name}", action="append")
    for name in SWITCHES:
        add(f"--{name}", action="store_true", dest=name)

    # To argparse, the value in `--columns -,user,item,time` looks like a flag.
    words, valued = iter(arguments), {f"--{name}" for name in VALUES}
    joined = [f"{w}={next(words, '')}" if w in valued else w for w in words]
    options = parser.parse_intermixed_args(joined)
    if options.engine == "spark" and (options.settings or options.streaming_jar):
        parser.error("-D and --streaming-jar are for Hadoop; use spark-submit --conf")
    if (options.split_size or options.reduces) and options.kind not in (
        "popularity",
        "traffic",
    ):
        parser.error("only popularity and traffic take --split-size and --reduces")
    return options


def scratch_folder(engine: str) -> tempfile.TemporaryDirectory[str]:
    """Hadoop's -files cannot take a path with a space, even an escaped one."""
    usable = engine != "hadoop" or re.fullmatch(r"[\w/.-]+", tempfile.gettempdir())
    return tempfile.TemporaryDirectory(prefix="vipeer-", dir=None if usable else "/tmp")


def main() -> None:
    options = parse(sys.argv[1:])
    # Py4J recovers from a call that is cut short only by KeyboardInterrupt.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(scratch_folder(options.engine)))
            job = Job(options, scratch)
            if options.engine == "hadoop":
                launch(job, Hadoop(options.streaming_jar, options.settings, scratch))
            else:
                spark = Spark(f"vipeer {options.kind}")
                stack.callback(spark.context.stop)
                launch(job, spark)
    except (Failure, OSError) as error:
        sys.exit(f"vipeer_jobs: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
