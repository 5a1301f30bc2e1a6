"""The benchmark's model on SimPy: a process for each session, and on each node a task for each AMP.

SimPy has no shared processor, so a node is written by hand. It keeps one timeout, for its next task to end, and
tasks that end together share it. A process for each task would be shorter to write and far slower.

Takes the model as JSON in its one argument, and prints the answer as JSON.
"""

import gc
import json
import random
import sys
from collections.abc import Generator
from dataclasses import asdict, dataclass
from typing import Any

import simpy

DONE = 1e-10  # A task this near its end is done.


@dataclass(slots=True)
class Answer:
    completed: int = 0
    end: float = 0.0
    response: float = 0.0
    cpu: float = 0.0


@dataclass(slots=True)
class Request:
    nodes_left: int
    answered: simpy.Event


@dataclass(slots=True)
class Visit:
    """A request's tasks on one node. They all advance at one rate, so only the next to end is kept up to date."""

    request: Request
    demands: list[float]  # Longest first.
    left: float
    rate: float = 0.0


class Node:
    """Equal shares of the cores for each request, and at most one core for a task."""

    def __init__(self, env: simpy.Environment, cores: int, amps: int) -> None:
        self.env = env
        self.cores = cores
        self.visits: list[Visit] = []
        self.with_tasks = [0] * (amps + 1)  # How many requests have each number of tasks.
        self.updated = 0.0
        self.next_end: simpy.Event | None = None

    def start(self, request: Request, demands: list[float]) -> None:
        self.catch_up()
        demands.sort(reverse=True)
        self.visits.append(Visit(request, demands, demands[-1]))
        self.with_tasks[len(demands)] += 1
        self.reschedule()

    def task_ends(self, timeout: simpy.Event) -> None:
        if timeout is self.next_end:  # A timeout cannot be cancelled, only ignored.
            self.catch_up()
            self.reschedule()

    def catch_up(self) -> None:
        now = self.env.now
        seconds, self.updated = now - self.updated, now
        ending = []
        for visit in self.visits:
            visit.left = left = visit.left - seconds * visit.rate
            if left <= DONE:
                ending.append(visit)
        for visit in ending:
            self.end_tasks(visit)

    def end_tasks(self, visit: Visit) -> None:
        demands = visit.demands
        self.with_tasks[len(demands)] -= 1
        served = demands.pop() - visit.left
        if demands and demands[0] - served > DONE:
            while demands[-1] - served <= DONE:
                demands.pop()
            visit.left = demands[-1] - served
            self.with_tasks[len(demands)] += 1
            return
        self.visits = [other for other in self.visits if other is not visit]
        visit.request.nodes_left -= 1
        if not visit.request.nodes_left:
            visit.request.answered.succeed()

    def reschedule(self) -> None:
        if not self.visits:
            self.next_end = None
            return
        # A request with fewer tasks than its share leaves the rest to the others.
        cores, requests = self.cores, len(self.visits)
        for tasks, count in enumerate(self.with_tasks):
            if not requests or tasks * requests > cores:
                break
            cores -= tasks * count
            requests -= count
        share = cores / requests if requests else self.cores
        soonest = float("inf")
        for visit in self.visits:
            tasks = len(visit.demands)
            visit.rate = rate = share / tasks if tasks > share else 1.0
            if visit.left < soonest * rate:
                soonest = visit.left / rate
        self.next_end = self.env.timeout(soonest)
        self.next_end.callbacks.append(self.task_ends)


def draw(step: dict[str, Any], amps: int) -> list[float]:
    """Each AMP's CPU time in one step."""
    if step["cpu_by_amp"]:
        return list(step["cpu_by_amp"])
    total = random.expovariate(1 / step["cpu"]["exponential"])
    hot = total / amps * (step["skew"] or 1)
    demands = [(total - hot) / (amps - 1)] * amps
    demands[random.randrange(amps)] = hot
    if spread := step["spread"]:
        least, width, unit = 1 - spread, 2 * spread, random.random
        return [demand * (least + width * unit()) for demand in demands]
    return demands


def session(
    env: simpy.Environment, system: dict[str, Any], stream: dict[str, Any], nodes: list[Node], answer: Answer
) -> Generator[simpy.Event, None, None]:
    per_node = system["amps_per_node"]
    for _ in range(stream["requests"] // stream["sessions"]):
        arrived = env.now
        yield env.timeout(system["latency"])
        demands = draw(stream["steps"][0], len(nodes) * per_node)
        request = Request(len(nodes), env.event())
        for index, node in enumerate(nodes):
            node.start(request, demands[index * per_node : (index + 1) * per_node])
        yield request.answered
        answer.completed += 1
        answer.end = env.now
        answer.response += env.now - arrived
        answer.cpu += sum(demands)


def main() -> None:
    gc.disable()
    random.seed(1)
    model = json.loads(sys.argv[1])
    system, env, answer = model["system"], simpy.Environment(), Answer()
    nodes = [Node(env, system["cores_per_node"], system["amps_per_node"]) for _ in range(system["nodes"])]
    for stream in model["stream"]:
        for _ in range(stream["sessions"]):
            env.process(session(env, system, stream, nodes, answer))
    env.run()
    print(json.dumps(asdict(answer)))


if __name__ == "__main__":
    main()
