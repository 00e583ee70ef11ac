from atlas.stages import VERSIONS
from atlas.workflow.plan import Plan, explained

with explained():
    plan = Plan(config, workflow.configfiles)
settings = plan.config

# Scripts read these from the config. They change no result, and as params they would force reruns.
config.update(cache=plan.cache, extraction=settings.extraction.model_dump())


wildcard_constraints:
    encoder="[^/]+",
    dataset="[^/]+",


def every_cell(patterns):
    return expand(patterns, encoder=list(plan.encoders), dataset=list(plan.datasets))
