"""`Guard`'s own methods, for a run that the client names."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path

from backtrail.errors import BacktrailError, LogError, UsageError
from backtrail.guard import Decision
from backtrail.guard.decision import cause_of, failed
from backtrail.serving import schemas
from backtrail.serving.metrics import Kind
from backtrail.serving.runs import NAME, Runs, ServedGuard

Run = Annotated[str, Path(pattern=f"^{NAME}$", description="A run begins when it is first named.")]


def run_routes(runs: Runs) -> APIRouter:
    router = APIRouter(prefix="/runs/{run}")

    @router.post("/observe", status_code=204)
    async def observe(run: Run, body: schemas.Observation) -> None:
        """Tell the guard of new messages and tools."""

        def work(guard: ServedGuard) -> None:
            earlier, guard.missed = guard.missed, ""
            try:
                guard.offer(body.tools)
                guard.observe(body.messages)
            except (LogError, UsageError) as error:
                raise HTTPException(422, str(error)) from None
            finally:
                missed, guard.missed = guard.missed, guard.missed or earlier
            if missed:
                raise BacktrailError(missed)

        await _change(runs, run, work, body.workspace)

    @router.post("/check-call")
    async def check_call(run: Run, body: schemas.Call) -> schemas.Decision:
        """Whether the agent may make this call."""
        call = body.tool, body.arguments, body.call_id
        return await _check(runs, run, "call", body.attended, lambda it: it.check_call(*call))

    @router.post("/check-reply")
    async def check_reply(run: Run, body: schemas.Reply) -> schemas.Decision:
        """Whether this draft may go out, given all that the run has done."""
        return await _check(runs, run, "reply", body.attended, lambda it: it.check_reply(body.text))

    @router.post("/approve", status_code=204)
    async def approve(run: Run, body: schemas.Approval) -> None:
        """A person has approved a stopped step. That holds for the rest of the run."""
        if not runs.exists(run):
            raise HTTPException(404, "there is no such run")

        def work(guard: ServedGuard) -> None:
            try:
                guard.approve(body.step)
            except UsageError as error:
                raise HTTPException(409, str(error)) from None

        await _change(runs, run, work)

    return router


async def _change(
    runs: Runs, run: str, work: Callable[[ServedGuard], None], workspace: str = ""
) -> None:
    try:
        await runs.use(run, work, workspace)
    except (BacktrailError, OSError) as error:
        runs.metrics.failure("guard", f"run {run}: {cause_of(error)}")
        raise HTTPException(503, "the run could not be stored; the server's log says why") from None


async def _check(
    runs: Runs, run: str, kind: Kind, attended: bool, check: Callable[[ServedGuard], Decision]
) -> schemas.Decision:
    def work(guard: ServedGuard) -> Decision:
        guard.attended = attended
        return runs.metrics.measured(run, kind, lambda: check(guard))

    try:
        decision = await runs.use(run, work)
    except Exception as error:
        runs.metrics.failure("guard", f"run {run}: {cause_of(error)}")
        decision = failed(cause_of(error), runs.policy(), attended)
    return schemas.Decision.model_validate(decision)
