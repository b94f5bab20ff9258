"""The agents' logs, the policy and the state folder."""

import os
import shlex
import stat
from collections.abc import Iterator
from pathlib import Path

from backtrail import formats
from backtrail.checkup.check import Check
from backtrail.errors import UsageError
from backtrail.files import PathLike, state_folder
from backtrail.policy import DEFAULT_POLICY, load_policy, policy_path

_OTHERS_READ = stat.S_IRGRP | stat.S_IROTH
_OTHERS_ENTER = stat.S_IXGRP | stat.S_IXOTH


def log_checks() -> Iterator[Check]:
    for agent, folder, files in formats.local_logs():
        if problem := next((it.problem for it in files if it.problem), None):
            fix = f"chmod u+rx {_quoted(folder)}"
            yield Check("logs", agent, "problem", f"{folder}: {problem}", fix)
        elif files:
            count = f"{len(files):,} file{'s' * (len(files) > 1)}"
            yield Check("logs", agent, "ok", f"{count} in {folder.absolute()}")
        else:
            yield Check("logs", agent, "absent", f"none in {folder}")


def policy_check(given: PathLike | None) -> Check:
    path = policy_path(given)
    try:
        policy = load_policy(given)
    except UsageError as error:
        is_named = not given and os.environ.get("BACKTRAIL_POLICY")
        absent = "create that file" + (", or unset BACKTRAIL_POLICY" if is_named else "")
        fix = "correct that file" if os.path.lexists(path) else absent
        return Check("settings", "policy", "problem", str(error), fix)
    if policy is DEFAULT_POLICY:
        return Check("settings", "policy", "absent", f"none at {path}, so the defaults apply")
    if path.is_file() and path.stat().st_mode & stat.S_IWOTH:
        detail = f"anyone can change {path}, and so turn the guard off"
        return Check("settings", "policy", "problem", detail, f"chmod o-w {_quoted(path)}")
    detail = f"{path}: mode {policy.mode}, allowed findings: {len(policy.allow):,}"
    return Check("settings", "policy", "ok", detail)


def state_check() -> Check:
    folder = state_folder().absolute()
    # Unlike `Path.exists`, this never raises.
    nearest = next(it for it in (folder, *folder.parents) if os.path.lexists(it))
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)):  # noqa: PTH112
        detail = f"{nearest} is no folder to write in, so the guard cannot keep its state"
        fix = "mend that, or set BACKTRAIL_STATE to another folder"
        return Check("settings", "state", "problem", detail, fix)
    if nearest != folder:
        return Check("settings", "state", "absent", f"{folder} is made when it is first needed")
    if exposed := _open_to_others(folder):
        detail = f"other users can read or replace {exposed}"
        return Check("settings", "state", "problem", detail, f"chmod -R go= {_quoted(folder)}")
    return Check("settings", "state", "ok", f"{folder}; no other user can read its files")


def _open_to_others(path: Path) -> Path | None:
    """A folder that they cannot enter keeps all below it private."""
    try:
        mode = path.stat().st_mode
        if mode & stat.S_IWOTH or (stat.S_ISREG(mode) and mode & _OTHERS_READ):
            return path
        if stat.S_ISDIR(mode) and mode & _OTHERS_ENTER:
            inside = (it for it in path.iterdir() if not it.is_symlink())
            return next(filter(None, map(_open_to_others, inside)), None)
    except OSError:  # A live guard may have just removed it.
        pass
    return None


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
