"""Finds a model's price: the user's, or else the one in the table that genai-prices ships."""

from collections.abc import Mapping
from decimal import Decimal
from functools import cache
from typing import Any

from pytest_evalbench.models.setup import Setup
from pytest_evalbench.settings.model_spec import ModelKind
from pytest_evalbench.settings.values import Price

_QUOTED_TOKENS = 1000  # few enough for the price of a short request


def price_of(setup: Setup, user_prices: Mapping[str, Price]) -> Price | None:
    if setup.name in user_prices:
        return user_prices[setup.name]
    if setup.kind is ModelKind.ENDPOINT:
        return _list_price(setup.name, setup.url)
    return None


@cache
def _list_price(model: str, url: str | None) -> Price | None:
    """Returns the price of the provider at this address or, failing that, the maker's."""
    price = _quote(model, provider_api_url=url) if url else None
    if price:
        return price
    maker, _, bare_name = model.partition("/")  # gateways call a model "MAKER/NAME"
    price = _quote(model)
    if not bare_name:
        return price
    price = price or _quote(bare_name, provider_id=maker)
    # An unknown gateway may be a reseller, and a budget is safer with the higher price.
    resold = _quote(model, provider_id="openrouter")
    if price and resold and resold.input + resold.output > price.input + price.output:
        return resold
    return price


def _quote(model: str, **provider: Any) -> Price | None:
    import genai_prices  # it is slow to import

    def total(**counts: int) -> Decimal:
        return genai_prices.calc_price(genai_prices.Usage(**counts), model, **provider).total_price

    def per_million(**counts: int) -> float:
        return float((total(**counts) - total()) * 1_000_000 / _QUOTED_TOKENS)

    try:
        price = Price(
            per_million(input_tokens=_QUOTED_TOKENS),
            per_million(output_tokens=_QUOTED_TOKENS),
            per_million(input_tokens=_QUOTED_TOKENS, cache_read_tokens=_QUOTED_TOKENS),
            per_million(input_tokens=_QUOTED_TOKENS, cache_write_tokens=_QUOTED_TOKENS),
            fee=float(total()),
        )
    except LookupError:
        return None
    return price if price.input or price.output else None
