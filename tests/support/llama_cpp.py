"""A real llama.cpp server, with the small model's own weights."""

import json
import subprocess
from contextlib import contextmanager

import gguf
import httpx
from transformers import AutoModelForCausalLM, AutoTokenizer

from knowsvc.calibration.heads import Calibration
from knowsvc.common.identity import ModelIdentity
from knowsvc.releases.format import SeenQuestions
from knowsvc.releases.registry import Registry
from tests.support.servers import ROOT, SMALL_MODEL, Server, free_port, wait_until

# How llama.cpp differs from vLLM, and parts of the names of the contract's tests that rest on each difference.
DIFFERENCES = {
    "it ignores a bad option and the model's name": [
        *("'max_tokens': 1000", "'top_k': -7", "'stop': ", "early_abstention_does_not_hide"),
        *("unknown_model", "junk_names", "raises_its_own_errors"),
    ],
    "it words its errors itself": ["maximum context length"],
    "it gives no logprobs of a prompt, so no logged reply is scored": ["logged_reply"],
    "it gives only its top tokens, and always at least one": ["Translate into French", "meta_passes[llama-0]"],
    "its tokenizer is not at hand": ["special_tokens_text", "over_the_context"],
    "it has no grammar of choices, and forces no tool that the template does not show": [
        *("grammars_choices", "streamed_call", "required_call"),
    ],
    "its grammar lets this model write spaces until the limit": ["invented_date"],
    "it names no stop string": ["why_it_ended"],
    "it has no gauge of running requests": ["while_the_model_still_writes", "caller_that_leaves"],
    "the calibration is lent to it as a release": ["verdict_and_headers", "models_health_and_ready"],
}


def difference(test):
    return next((why for why, parts in DIFFERENCES.items() if any(part in test for part in parts)), None)


def write_gguf(name, path):
    network, tokenizer = AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    config, writer = network.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])

    tokens, merges = range(len(tokenizer)), json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    special = tokenizer.added_tokens_decoder
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(tokens)))
    writer.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
    writer.add_token_merges(list(map(" ".join, merges)))
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for key, weight in network.named_parameters():
        values = weight.detach().float()
        # transformers rotates a head's two halves together, and llama.cpp each pair of neighbours.
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            values = values.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(names.get_name(key, try_suffixes=[".weight"]), values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serving(program, folder):
    port, path, log = free_port(), folder / "model.gguf", folder / "llama.log"
    write_gguf(SMALL_MODEL, path)
    address = ["--host", "127.0.0.1", "--port", str(port), "--offline", "--alias", SMALL_MODEL]
    sizes = ["--threads", "1", "--parallel", "8", "--ctx-size", str(8 * 512)]
    # conda-forge's build has no instructions for half precision, and is far slower with it.
    sizes += ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
    with log.open("w") as output:
        process = subprocess.Popen([program, "--model", path, *address, *sizes], stdout=output, stderr=output)

    def is_up():
        assert process.poll() is None, log.read_text()
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success
        except httpx.TransportError:
            return False

    try:
        wait_until(is_up)
        yield Server("llama.cpp", SMALL_MODEL, f"http://127.0.0.1:{port}", folder, process, log)
    finally:
        process.kill()
        process.wait()


def lend_calibration(server):
    """llama.cpp tells only a model's name, so the shipped calibration does not apply by itself."""
    model = ModelIdentity.model_validate(server.http("GET", "/v1/releases/base").json()["model"])
    shipped = (ROOT / "knowsvc/calibration/shipped/SmolLM2-135M-Instruct.json").read_bytes()
    calibration = Calibration.model_validate_json(shipped).model_copy(update={"model": model})
    release = Registry(server.home).refit(calibration, None, evaluation={}, questions=SeenQuestions())
    server.http("POST", f"/v1/releases/{release.manifest.id}/promote").raise_for_status()
