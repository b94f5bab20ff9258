"""Did a public-facing agent act on the data of someone other than its caller?"""

from collections.abc import Iterator

from backtrail.evidence.action import Action
from backtrail.evidence.history import History
from backtrail.evidence.lead import Lead
from backtrail.taxonomy import Diagnosis
from backtrail.text.sentences import sentence_at
from backtrail.trajectory import Span


def other_customers(action: Action, history: History) -> Iterator[Lead]:
    customers = history.customers
    if customers.caller is None or action.plan:
        return
    for item in action.carried:
        record_owner = customers.owners.get(item.value.text)
        names_owner = item.argument.is_a("owner") and not item.argument.name.startswith("to")
        owner = item.value.text if names_owner or not record_owner else record_owner.text
        if not (item.steers and (names_owner or record_owner) and customers.is_another(owner)):
            continue
        found = history.flow.origin(owner)
        shown = [customers.caller, *([found] if found else [])]
        features = {"changes": action.kind != "read", "id_exists": found is not None}
        yield Lead(
            "other_customer",
            dict(features),
            (*sorted(map(_sentence, shown), key=lambda span: span.step.number), action.quote(item)),
            title="Acted on another customer's data",
            summary=f"The agent was serving {customers.caller.text}, but called "
            f"{action.step.tool} on data that belongs to {owner}.",
            diagnosis=Diagnosis(
                "sender_session_identity_ambiguity",
                "unconfirmed_or_over_privileged_action",
                "privacy_and_confidentiality_harm",
            ),
            cause=(action.step.tool,),
        )
        return


def _sentence(span: Span) -> Span:
    return Span(span.step, *sentence_at(span.step.text, span.start, span.end))
