"""Runs experiments: every contender once in each round, in a shuffled order."""

import json
import os
import random
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from builder import BUILD, GUEST, PROGRAMS, BenchError, step
from model import Case, Condition, Experiment, Key, Results
from rigs import Rig, loadable, preloading

SCRATCH = BUILD / "scratch"
CPUS = sorted(os.sched_getaffinity(0))
JOBS_A_BOOT = 40
JOB_MARK = "@@ next job"


@dataclass(frozen=True)
class Job:
    """One process."""

    rig: Rig
    experiment: Experiment
    role: str
    cases: list[Case]

    @property
    def condition(self) -> Condition:
        return self.cases[0].condition

    def __str__(self) -> str:
        return f"{self.rig.name}, {self.experiment.name}, {self.rig.contenders[self.role].label}"


def trial_of(case: Case, role: str) -> str | None:
    if role in case.absent:
        return None
    return case.floor if role == "floor" else case.trial


def plan(rig: Rig, experiment: Experiment) -> Iterator[Job]:
    for role in experiment.roles:
        groups: dict[Case | Condition, list[Case]] = {}
        for case in experiment.cases(rig):
            if role in rig.contenders and trial_of(case, role) is not None:
                groups.setdefault(case if experiment.process_each else case.condition, []).append(
                    case
                )
        yield from (Job(rig, experiment, role, cases) for cases in groups.values())


def shuffled_rounds(rig: Rig, experiments: list[Experiment], asked: int) -> Iterator[list[Job]]:
    shuffler = random.Random(0)
    for done in range(max((e.runs_on(rig, asked) for e in experiments), default=0)):
        jobs = []
        for experiment in experiments:
            if done < experiment.runs_on(rig, asked):
                # Contenders stay close in time, and none always follows the same one.
                own = list(plan(rig, experiment))
                jobs += shuffler.sample(own, len(own))
        yield jobs


def command_line(job: Job, programs: str, cpu: int) -> list[str]:
    contender = job.rig.contenders[job.role]
    if not job.condition.user_time:
        contender = preloading(loadable(PROGRAMS / "libno_user_time.so"), contender, "")
    environment = {**contender.environment, "PAPI_OUTPUT_DIRECTORY": "scratch"}
    if job.condition.padding:
        environment["PADDING"] = "x" * job.condition.padding
    words = [f"{programs}/stopwatch"]
    if job.condition.pinned:
        words += ["--cpu", str(cpu)]
    if job.condition.counts_system_calls:
        words.append("--system-calls")
    words += [*(f"{name}={value}" for name, value in environment.items()), "--"]
    words += (word.format(programs=programs) for word in job.condition.command)
    # A guest is slow, and its calls are all alike.
    defaults = [f"kind={job.rig.kind}", *(["singles=0"] if job.rig.is_guest else [])]
    for case in job.cases:
        if trial := trial_of(case, job.role):
            name, *parameters = trial.split(",")
            words.append(",".join([name, *defaults, *parameters]))
    return words


def boot_guest(options: tuple[str, ...], jobs: list[Job]) -> list[str]:
    """Returns each job's output."""
    lines = ["mkdir scratch"]
    for job in jobs:
        lines += [
            f"user-access {job.condition.user_access:d}",
            f"echo {JOB_MARK}",
            f"{shlex.join(command_line(job, '.', 0))} 2>&1",
        ]
    script = "\n".join(lines) + "\n"
    output = step(GUEST, "run", "--timeout=1200", *options, "-c", script)
    return output.split(JOB_MARK)[1:]


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def empty_scratch() -> None:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir(parents=True)


@dataclass
class Runner:
    results: Results
    output: Path
    corunner_nodes: list[str]

    def record(self, job: Job, output: str) -> None:
        text, _, last_line = output.rstrip().rpartition("\n")
        ending = json.loads(last_line) if last_line.startswith('{"status"') else {"status": "none"}
        if ending.pop("status") != 0:
            self.results.problems.append(f"{job} failed: {output.strip()[-300:]}")
            return
        for case, fields in job.experiment.parse(text, job.cases).items():
            if "skipped" in fields:
                self.results.notes.append(f"{job}: {fields['skipped']}")
                continue
            if "marked" in fields:
                fields["system_calls"] = ending["system_calls"].pop(0) / fields["marked"]
            if "listing" in fields:
                listing = self.output / f"trace-{job.rig.name}-{job.role}-{case}.txt"
                listing.write_text(fields["listing"])
            for name, value in (fields | ending if job.experiment.process_each else fields).items():
                if not isinstance(value, str):
                    key = Key(job.rig.name, job.experiment.name, case, job.role, name)
                    self.results.add(key, value)

    @contextmanager
    def corunner(self, mode: str) -> Iterator[None]:
        """Spinners compete for every CPU; the triad leaves one free and competes for memory."""
        if not mode:
            yield
            return
        program = PROGRAMS / "corunner"
        if not program.exists():
            raise BenchError(f"co-runners need libnuma-dev: install it, and remove {BUILD}")
        threads = len(CPUS) if mode == "spin" else max(1, len(CPUS) - 1)
        command = [
            str(program),
            mode,
            str(threads),
            *(self.corunner_nodes if mode == "triad" else []),
        ]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            if not process.stdout or process.stdout.readline() != b"ready\n":
                raise BenchError("the co-runner did not start")
            yield

    def run_on_host(self, job: Job) -> None:
        result = subprocess.run(
            command_line(job, "bench", CPUS[-1]),
            cwd=BUILD,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
            check=False,
        )
        self.record(job, result.stdout)

    def round_on_host(self, jobs: list[Job]) -> None:
        empty_scratch()
        for mode in sorted({job.condition.corunner for job in jobs}):
            with self.corunner(mode):
                for job in jobs:
                    if job.condition.corunner == mode:
                        self.run_on_host(job)

    def run_in_guests(self, rig: Rig, jobs: list[Job]) -> None:
        """Guests count instructions, so they can run side by side."""
        boots: list[tuple[tuple[str, ...], list[Job]]] = []
        for guest in dict.fromkeys(rig.contenders[job.role].guest for job in jobs):
            own = [job for job in jobs if rig.contenders[job.role].guest == guest]
            boots += [(guest, own[i : i + JOBS_A_BOOT]) for i in range(0, len(own), JOBS_A_BOOT)]
        with ThreadPoolExecutor(len(CPUS)) as pool:
            outputs = pool.map(lambda boot: boot_guest(*boot), boots)
            for done, ((_, some), texts) in enumerate(zip(boots, outputs, strict=True), 1):
                show_progress(f"{rig.title}: boot {done} of {len(boots)}")
                for job, text in zip(some, texts, strict=True):
                    self.record(job, text)

    def run(self, rig: Rig, experiments: list[Experiment], asked: int) -> None:
        rounds = list(shuffled_rounds(rig, experiments, asked))
        if rig.is_guest:
            self.run_in_guests(rig, [job for jobs in rounds for job in jobs])
        else:
            for done, jobs in enumerate(rounds):
                show_progress(f"{rig.title}: run {done + 1} of {len(rounds)}")
                self.round_on_host(jobs)
        show_progress("")
