"""Takes our node ids out of pytest's arguments, which must all be paths."""

import re

import pytest

# pytest shows an id relative to the current folder, so a copied one can start with ../
_OUR_ID = re.compile(r"(?:\.\.?/)*(evalbench(?:::.*)?)", re.DOTALL)


def take_node_ids(config: pytest.Config) -> list[str]:
    """Leaves the project's tests to pytest only where their paths were typed."""
    typed = config.args if config.args_source == config.ArgsSource.ARGS else []
    ids, config.args = [], []
    for argument in typed:
        ours = _OUR_ID.fullmatch(argument)
        if ours and ("::" in argument or not (config.invocation_params.dir / argument).exists()):
            ids.append(ours[1])
        else:
            config.args.append(argument)
    return ids
