"""Takes our node ids out of pytest's arguments, which must all be paths."""

import re

import pytest

# pytest shows an id relative to the current folder, so a copied one can start with ../
_OUR_ID = re.compile(r"(?:\.\.?/)*(evalbench(?:::.*)?)", re.DOTALL)


def take_node_ids(config: pytest.Config) -> list[str]:
    """Removes our node ids from `config.args`, and returns them.

    The default paths are removed too, so the project's own tests run only if they were named.
    """
    typed = config.args if config.args_source == config.ArgsSource.ARGS else []
    node_ids = []
    config.args = []
    for argument in typed:
        match = _OUR_ID.fullmatch(argument)
        # The project could have a folder that is called evalbench.
        if match and ("::" in argument or not (config.invocation_params.dir / argument).exists()):
            node_ids.append(match[1])
        else:
            config.args.append(argument)
    return node_ids
