"""A Llama with random weights, a cache of keys and values, and a step that decodes from it."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

BATCH, PAST, HEADS, KEY_HEADS, HEAD_WIDTH = 8, 1024, 32, 8, 128


def llama(layers: int) -> LlamaForCausalLM:
    """It has the shape of Llama 3 8B, apart from its depth."""
    config = LlamaConfig(
        vocab_size=128256,
        hidden_size=HEADS * HEAD_WIDTH,
        intermediate_size=14336,
        num_hidden_layers=layers,
        num_attention_heads=HEADS,
        num_key_value_heads=KEY_HEADS,
    )
    torch.set_default_dtype(torch.bfloat16)
    with torch.device("cuda"):
        model = LlamaForCausalLM(config)
    torch.set_default_dtype(torch.float32)
    return model.eval().requires_grad_(False)


def filled_cache(layers: int) -> list[torch.Tensor]:
    shape = (2, BATCH, KEY_HEADS, PAST, HEAD_WIDTH)
    return [torch.randn(shape, dtype=torch.bfloat16, device="cuda") for _ in range(layers)]


class Decoder:
    """Gives the logits for the cache's last place. It never reads the device, so it captures."""

    def __init__(self, model: LlamaForCausalLM, cache: list[torch.Tensor]) -> None:
        self._model, self._cache = model, cache
        self._tokens = torch.arange(BATCH, device="cuda").view(BATCH, 1)
        places = torch.full_like(self._tokens, PAST - 1)
        self._rotation = model.model.rotary_emb(model.model.embed_tokens(self._tokens), places)

    def __call__(self) -> torch.Tensor:
        body = self._model.model
        state = body.embed_tokens(self._tokens)
        for layer, (keys, values) in zip(body.layers, self._cache, strict=True):
            attention, normed = layer.self_attn, layer.input_layernorm(state)
            query, key, value = (
                project(normed).view(BATCH, -1, 1, HEAD_WIDTH)
                for project in (attention.q_proj, attention.k_proj, attention.v_proj)
            )
            query, key = apply_rotary_pos_emb(query, key, *self._rotation)
            keys[:, :, -1:], values[:, :, -1:] = key, value
            scores = query.reshape(BATCH, KEY_HEADS, -1, HEAD_WIDTH) @ keys.mT * HEAD_WIDTH**-0.5
            state = state + attention.o_proj((scores.softmax(-1) @ values).reshape(BATCH, 1, -1))
            state = state + layer.mlp(layer.post_attention_layernorm(state))
        return self._model.lm_head(body.norm(state))
