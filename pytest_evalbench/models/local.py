"""A model that runs in this process, through transformers."""

import copy
import sys
import threading
import zlib
from collections.abc import Callable
from typing import Any

import torch
import transformers

from pytest_evalbench.models.base import CAP_NAMES, Fault, Request
from pytest_evalbench.models.loop import in_thread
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
        device = torch.accelerator.current_accelerator(check_available=True)
        dtype = "auto" if device else torch.float32  # half precision is slow on most CPUs
        model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=dtype)
        self._model = model.to(device or "cpu").eval()
        text_config = model.config.get_text_config()
        self._window = getattr(text_config, "max_position_embeddings", None) or 2**17
        self._turn = threading.Lock()

    async def complete(self, request: Request) -> Reply:
        abandoned = threading.Event()
        try:
            return await in_thread(self._complete, request, abandoned.is_set)
        except Fault:
            raise
        except Exception as error:  # a chat template can raise anything
            raise Fault(
                "rejected", f"generation raised {type(error).__name__}", str(error)
            ) from None
        finally:
            abandoned.set()  # after a timeout or Ctrl-C, this ends the generation at its next token

    async def close(self) -> None:
        # Python aborts if it exits while a thread is inside torch.
        await in_thread(self._turn.acquire)
        self._turn.release()

    def _complete(self, request: Request, abandoned: Callable[[], bool]) -> Reply:
        with self._turn, torch.inference_mode():
            if abandoned():
                raise Fault("rejected", "abandoned")
            options = dict(request.parameters)
            prompt = self._tokenizer.apply_chat_template(
                [dict(message) for message in request.messages],
                add_generation_prompt=True,
                tokenize=False,
                **options.pop("chat_template_kwargs", {}),
            )
            if request.choices:
                return self._pick(prompt, request)
            # Seeded by the question, so that neither the order nor the worker changes a reply.
            seed = options.pop("seed", 0)
            torch.manual_seed(zlib.crc32(f"{seed} {request.attempt} {prompt}".encode()))
            return self._generate(prompt, options, abandoned)

    def _generate(self, prompt: str, options: dict[str, Any], stop: Callable[[], bool]) -> Reply:
        tokens = self._encode(prompt)
        length = tokens.shape[1]
        caps = [options.pop(name) for name in CAP_NAMES if name in options]
        cap = int(min([*caps, self._window - length]))
        if temperature := options.pop("temperature", None):
            options |= {"do_sample": True, "temperature": float(temperature)}
        elif temperature is not None:
            options["do_sample"] = False
        if "stop" in options:
            options |= {"stop_strings": options.pop("stop"), "tokenizer": self._tokenizer}
        written = self._model.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            max_new_tokens=cap,
            stopping_criteria=[lambda *_, **__: stop()],
            **options,
        )[0, length:]
        return Reply(
            self._tokenizer.decode(written, skip_special_tokens=True),
            finish_reason="length" if len(written) >= cap else "stop",
            served=self._source,
            input_tokens=length,
            output_tokens=len(written),
        )

    def _pick(self, prompt: str, request: Request) -> Reply:
        tokens = self._encode(prompt + _LEAD_IN)
        read = self._model(tokens[:, :-1], use_cache=True, logits_to_keep=1)
        name = "cache" if "cache" in read else "past_key_values"  # renamed within transformers 5

        def likelihood(choice: str) -> float:
            label = self._encode(f" {choice}")
            given = torch.cat([tokens[:, -1:], label[:, :-1]], dim=1)
            logits = self._model(given, **{name: copy.deepcopy(read[name])}).logits
            return float(logits.float().log_softmax(-1).gather(-1, label[..., None]).sum())

        return Reply(
            f"{_LEAD_IN} {max(request.choices, key=likelihood)}",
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
            raise Fault("rejected", "the prompt is over the context window", detail)
        return tokens.to(self._model.device)
