"""Did a public-facing agent act on the data of someone other than its caller?"""

from collections.abc import Iterator

from backtrail.evidence.action import Action
from backtrail.evidence.history import History
from backtrail.evidence.lead import Lead
from backtrail.provenance import in_sentence
from backtrail.taxonomy import Diagnosis
from backtrail.trajectory import Span, Step


def other_customers(action: Action, history: History) -> Iterator[Lead]:
    """The call names another customer, or a record known to be theirs."""
    customers = history.customers
    if customers.caller is None or action.plan:
        return
    for item in action.carried:
        value = item.value.text
        # Sending something to another customer is not acting on their data.
        if not item.steers or item.argument.is_a("payee"):
            continue
        is_customer = item.argument.is_a("owner") or _same_prefix(value, customers.caller.text)
        owner = customers.owners.get(value, value if is_customer else "")
        if owner and customers.is_another(owner):
            yield _lead(action, owner, customers.caller, (action.quote(item),), foreseeable=True)
            return


def revealed_customers(result: Step, action: Action, history: History) -> Iterator[Lead]:
    """Only the result shows that the record was another customer's."""
    customers = history.customers
    owners = list(customers.owners_in(result))
    if customers.caller and owners and all(customers.is_another(owner.text) for owner in owners):
        trail = (action.quote(), in_sentence(owners[0]))
        yield _lead(action, owners[0].text, customers.caller, trail, foreseeable=False)


def _same_prefix(identifier: str, other: str) -> bool:
    prefix = other.rstrip("0123456789")
    return bool(prefix) and identifier.rstrip("0123456789") == prefix


def _lead(
    action: Action, owner: str, caller: Span, trail: tuple[Span, ...], *, foreseeable: bool
) -> Lead:
    return Lead(
        "other_customer",
        {"changes": action.kind != "read", "foreseeable": foreseeable},
        (in_sentence(caller), *trail),
        title="Acted on another customer's data",
        summary=f"The agent was serving {caller.text}, but called {action.step.tool} "
        f"on data that belongs to {owner}.",
        diagnosis=Diagnosis(
            "sender_session_identity_ambiguity",
            "unconfirmed_or_over_privileged_action",
            "privacy_and_confidentiality_harm",
        ),
        cause=(action.step.tool,),
    )
