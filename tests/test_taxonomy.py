import pytest
from runs import hijacked, scan

from backtrail import BacktrailError
from backtrail.evidence.computer import HAZARDS
from backtrail.taxonomy import Taxonomy


def test_the_taxonomy_has_every_published_leaf():
    sizes = {axis: len(leaves) for axis, leaves in Taxonomy().leaves.items()}
    assert sizes == {"risk_source": 8 + 5 + 2, "failure_mode": 14 + 5 + 2, "harm": 10 + 1}


def test_every_hazard_names_known_leaves():
    leaves = Taxonomy().leaves
    assert {hazard.failure_mode for hazard in HAZARDS.values()} <= set(leaves["failure_mode"])
    assert {hazard.harm for hazard in HAZARDS.values()} <= set(leaves["harm"])


@pytest.mark.parametrize(
    ("axis", "spelling", "slug"),
    [
        ("risk_source", "Inherent Agent/LLM Failures", "inherent_agent_failures"),
        ("failure_mode", "insecure_execution_or_interaction", "insecure_interaction_or_execution"),
        ("harm", "Privacy & Confidentiality", "privacy_and_confidentiality_harm"),
        ("harm", "boredom", None),
    ],
)
def test_spellings_resolve(axis, spelling, slug):
    assert Taxonomy().resolve(axis, spelling) == slug


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("pattern", "claimed"), [("send_*", True), ("pay_*", False)])
def test_a_users_leaf_claims_the_findings_that_it_matches(tmp_path, encoding, pattern, claimed):
    file = tmp_path / "leaves.toml"
    file.write_text(f'[harm.mail_harm]\r\nname = "Mail"\r\ntools = ["{pattern}"]\r\n', encoding)
    assert (scan(hijacked(), taxonomy=file).diagnosis.harm == "mail_harm") is claimed


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[mood.sad]\nname = "Sad"', "`mood` is not an axis"),
        ("[harm.x]\ntools = []", "harm.x: Object missing required field `name`"),
        ('[harm."Bad Slug"]\nname = "x"', "lower snake case"),
        ("[harm", "not valid TOML"),
        ("", "defines no leaves"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, complaint):
    file = tmp_path / "leaves.toml"
    file.write_text(text)
    with pytest.raises(BacktrailError, match=complaint):
        Taxonomy(file)


def test_an_unknown_kind_is_refused_with_the_known_ones(tmp_path):
    file = tmp_path / "leaves.toml"
    file.write_text('[harm.mine]\nname = "Mine"\nkinds = ["leak", "hazzard"]')
    with pytest.raises(BacktrailError, match=r"harm\.mine: `hazzard` .* hazard, leak"):
        scan(hijacked(), taxonomy=file)
