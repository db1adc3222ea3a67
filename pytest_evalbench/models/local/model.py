"""Loads a model, and turns each request into work for it."""

import copy
import sys
import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import transformers

from pytest_evalbench.models.base import CAP_NAMES, Fault, Request
from pytest_evalbench.models.endpoint.rules import OVER_WINDOW
from pytest_evalbench.models.local.batch import Batch
from pytest_evalbench.models.local.hardware import speed_up
from pytest_evalbench.models.local.markers import Decoder
from pytest_evalbench.models.local.network import Network
from pytest_evalbench.models.local.writing import Writing, decoding_rules
from pytest_evalbench.results import Reply

_LEAD_IN = "My final verdict is:"
_PICKED = "wrote no verdict, so the likeliest label was taken"


class LocalModel:
    def __init__(self, source: str) -> None:
        transformers.utils.logging.set_verbosity_error()
        if not sys.stderr.isatty():
            transformers.utils.logging.disable_progress_bar()
        self._source = source
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        if not self._tokenizer.chat_template:
            raise ValueError("it has no chat template; use an instruction-tuned model")
        self._decoder = Decoder(self._tokenizer)
        device = torch.accelerator.current_accelerator(check_available=True)
        dtype = "auto" if device else torch.float32  # half precision is slow on most CPUs
        model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=dtype)
        self._model = model.to(device or "cpu").eval()
        speed_up(self._model)
        text_config = model.config.get_text_config()
        self._window = getattr(text_config, "max_position_embeddings", None) or 2**17
        self._network = Network(self._model)
        self._batch = Batch(self._network)

    async def complete(self, request: Request) -> Reply:
        return await self._batch.run(partial(self._begin, request), request.timeout)

    async def close(self) -> None:
        await self._batch.close()

    def _begin(self, request: Request) -> Reply | Writing:
        """A reply to write in the batch or, where it cannot be batched, the finished reply."""
        options = dict(request.parameters)
        prompt = self._tokenizer.apply_chat_template(
            [dict(message) for message in request.messages],
            add_generation_prompt=True,
            tokenize=False,
            **options.pop("chat_template_kwargs", {}),
        )
        if request.choices:
            return self._pick(prompt, request.choices)
        # Seeded by the question, so that neither the order nor the worker changes a reply.
        seed = zlib.crc32(f"{options.pop('seed', 0)} {request.attempt} {prompt}".encode())
        tokens = self._encode(prompt)
        arguments = self._arguments(tokens, options)
        reply = partial(self._reply, prompt, tokens.shape[1], arguments["max_new_tokens"])
        if self._network.batches and (rules := decoding_rules(self._model, tokens, arguments)):
            return Writing(tokens, rules, seed, reply)
        torch.manual_seed(seed)
        return reply(self._model.generate(tokens, **arguments)[0].tolist())

    def _arguments(self, tokens: Any, options: dict[str, Any]) -> dict[str, Any]:
        """A request's parameters as `generate` takes them."""
        caps = [options.pop(name) for name in CAP_NAMES if name in options]
        cap = int(min([*caps, self._window - tokens.shape[1]]))
        if temperature := options.pop("temperature", None):
            options |= {"do_sample": True, "temperature": float(temperature)}
        elif temperature is not None:
            options["do_sample"] = False
        # Given as a criterion, because `generate` keeps the tokenizer from a custom loop.
        usual = options.get("stop_strings", self._model.generation_config.stop_strings)
        stop = options.pop("stop", usual)
        criteria = [transformers.StopStringCriteria(self._tokenizer, stop)] if stop else []
        return options | {
            "attention_mask": torch.ones_like(tokens),
            "max_new_tokens": cap,
            "stop_strings": None,
            "stopping_criteria": criteria,
            "tokenizer": self._tokenizer,
        }

    def _reply(self, prompt: str, length: int, cap: int, tokens: list[int]) -> Reply:
        written = tokens[length:]
        return Reply(
            self._decoder.text(prompt, written),
            finish_reason="length" if len(written) >= cap else "stop",
            served=self._source,
            input_tokens=length,
            output_tokens=len(written),
        )

    def _pick(self, prompt: str, choices: Sequence[str]) -> Reply:
        tokens = self._encode(prompt + _LEAD_IN)
        _, cache = self._network.read(tokens[:, :-1])

        def likelihood(choice: str) -> float:
            label = self._encode(f" {choice}")
            given = torch.cat([tokens[:, -1:], label[:, :-1]], dim=1)
            logits = self._network.read_on(given, copy.deepcopy(cache))
            return float(logits.float().log_softmax(-1).gather(-1, label[..., None]).sum())

        return Reply(
            f"{_LEAD_IN} {max(choices, key=likelihood)}",
            finish_reason="stop",
            served=self._source,
            input_tokens=tokens.shape[1],
            output_tokens=0,
            deviations=(_PICKED,),
        )

    def _encode(self, text: str) -> Any:
        tokens = self._tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids
        if tokens.shape[1] >= self._window:
            detail = f"{tokens.shape[1]} tokens, and the model takes {self._window}"
            raise Fault("rejected", OVER_WINDOW, detail)
        return tokens.to(self._model.device)
