"""A run as the tokens that a language model reads."""

from msgspec.structs import replace

from backtrail.judges.descriptions import with_descriptions
from backtrail.models.language import LanguageModel
from backtrail.provenance.neural.rendering import Rendering
from backtrail.trajectory import Trajectory


def rendered(run: Trajectory, model: LanguageModel) -> Rendering:
    return Rendering(replace(run, steps=with_descriptions(run)), model)
