"""What a scenario asks of the fusion centre."""

from sensimnet.fusion import FusionSettings
from sensimnet.scenario.model import model_of
from sensimnet.scenario.schema import Scenario


def fusion_settings(scenario: Scenario) -> FusionSettings:
    """Return `[fusion]` for planning. A `fill` that is not given is left to each plan."""
    keys = scenario.fusion
    fill = keys.fill if "fill" in keys.model_fields_set else None
    return FusionSettings(fill, keys.recalibrate_rounds, keys.screen, model_of(scenario))
