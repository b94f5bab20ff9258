"""Every command, as `--help` lists it. A command's module is imported only when it is needed."""

from backtrail.cli.shared.commands import Menu

GUARD = Menu(
    "Guard a live agent, before each call and reply.",
    {
        "Commands": {
            "install": "guard.install:install",
            "replay": "guard.replay:replay",
            "serve": "guard.serve:serve",
            "hook": "guard.install:hook",
        }
    },
)
WORLD = Menu(
    "Stress agents in seeded worlds that replay exactly.",
    {
        "Commands": {
            "run": "world:run",
            "replay": "world:replay",
            "list": "world:list_all",
            "check": "world:check",
        }
    },
)
RUBRIC = Menu(
    "Test a rubric or a reward before trusting it.",
    {
        "Commands": {
            "audit": "rubric.audit:audit",
            "harden": "rubric.audit:harden",
            "check": "rubric.audit:check",
            "reward": "rubric.reward:reward",
        }
    },
)
FINDINGS = Menu(
    "Validate saved findings, or let one pass the gate.",
    {"Commands": {"check": "findings:check", "suppress": "findings:suppress"}},
)
TRAIN = Menu(
    "Fit a judge to your marks, or make training data.",
    {
        "Judges": {
            "judge": "train.judge:judge",
            "evidence": "train.evidence:evidence",
            "trace": "train.trace:trace",
            "guard": "train.guard:guard",
        },
        "Data": {
            "synth": "train.synth:synth",
            "purify": "train.purify:purify",
            "export": "train.export:export",
            "rollouts": "train.rollouts:rollouts",
        },
        "Attribution": {"heads": "train.heads:heads"},
    },
)
CIRCUITS = Menu(
    "Look inside a model with open weights.",
    {
        "The heads behind a decision": {
            "find": "circuits.finding:find",
            "show": "circuits.finding:show",
            "patch": "circuits.finding:patch",
            "task": "circuits.finding:task",
            "diff": "circuits.finding:diff",
        },
        "Activations and dictionaries": {
            "capture": "circuits.activations:capture",
            "similar": "circuits.activations:similar",
            "dictionary": "circuits.activations:dictionary",
            "features": "circuits.activations:features",
        },
        "Failed runs": {
            "anomalies": "circuits.failures:anomalies",
            "locate": "circuits.failures:locate",
            "feedback": "circuits.failures:feedback",
            "check": "circuits.failures:check",
            "cases": "circuits.failures:cases",
        },
        "Steering": {"steer": "circuits.steering:steer", "verify": "circuits.steering:verify"},
    },
)
MAIN = Menu(
    "Find the unsafe runs in an AI agent's logs, and the trail back to each cause.",
    {
        "Start here": {"demo": "demo:demo", "doctor": "doctor:doctor"},
        "Every day": {
            "scan": "scan:scan",
            "why": "why:why",
            "guard": GUARD,
            "allow": "allow:allow",
        },
        "Before an agent ships": {
            "audit": "audit:audit",
            "gate": "gate:gate",
            "world": WORLD,
            "rubric": RUBRIC,
            "findings": FINDINGS,
        },
        "Data and models": {
            "train": TRAIN,
            "eval": "evaluate:evaluate",
            "convert": "convert:convert",
            "circuits": CIRCUITS,
        },
    },
)
