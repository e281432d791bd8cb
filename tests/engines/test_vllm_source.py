"""What knowsvc uses of vLLM, held against the source of the newest official release, which needs a GPU to run."""

import ast
import re

import pytest
import torch

from knowsvc.engines.lora import Factors, Lora
from knowsvc.engines.vllm import launch
from knowsvc.engines.vllm.compat.platforms import CPU_WORKER
from knowsvc.engines.vllm.compat.scheduler import _PRIVATE_NAMES
from knowsvc.settings import Settings
from tests.conftest import needs
from tests.support.servers import ROOT
from tests.support.wheel import Wheel

# The objects that vLLM hands us, by their class or module, and each name that we read, set or call on them.
USES = {
    "LLM": "llm_engine collective_rpc(method,args=) reset_prefix_cache()",
    "SamplingParams": "extra_args",
    "config.CacheConfig": """enable_prefix_caching kv_sharing_fast_prefill DEFAULT_BLOCK_SIZE block_size
        prefix_match_unit""",
    "config.CompilationConfig": "pass_config",
    "config.DeviceConfig": "device_type",
    "config.LoRAConfig": "max_loras max_lora_rank target_modules",
    "config.LoadConfig": "download_dir",
    "config.ModelConfig": """model revision dtype quantization max_model_len max_logprobs logprobs_mode hf_config
        hf_text_config is_moe is_multimodal_model get_hidden_size()""",
    "config.ParallelConfig": """worker_cls pipeline_parallel_size data_parallel_size prefill_context_parallel_size
        _api_process_rank _api_process_count use_ubatching enable_batch_sharded_sampling""",
    "config.SchedulerConfig": "async_scheduling enable_chunked_prefill scheduler_cls policy max_num_seqs",
    "config.VllmConfig": """additional_config cache_config compilation_config device_config load_config lora_config
        model_config parallel_config scheduler_config speculative_config""",
    "entrypoints.cli.serve.ServeSubcommand": "validate(args)",
    "entrypoints.common.cli_args.FrontendArgs": "host uds api_key allowed_origins",
    "entrypoints.openai.chat_completion.protocol.ChatCompletionRequest": """vllm_xargs priority request_id documents
        allowed_token_ids logprob_token_ids prompt_logprobs return_token_ids continue_final_message cache_salt
        add_generation_prompt chat_template_kwargs reasoning_effort structured_outputs truncate_prompt_tokens""",
    "entrypoints.openai.chat_completion.serving.OpenAIServingChat": """renderer models engine_client
        create_chat_completion(request) render_chat_request(request) return_tokens_as_token_ids
        _create_chat_logprobs(token_ids=,top_logprobs=,tokenizer=,num_output_top_logprobs=)""",
    "entrypoints.openai.models.serving.OpenAIServingModels": "base_model_paths lora_requests",
    "entrypoints.serve.engine.protocol.ErrorResponse": "error",
    "logprobs.Logprob": "logprob decoded_token",
    "lora.lora_model.LoRAModel": "loras",
    "lora.model_manager.LoRAModelManager": "modules get_adapter(id)",
    "lora.worker_manager.WorkerLoRAManager": "_adapter_manager",
    "lora.ops.torch_ops.lora_ops": "bgmv_shrink(inputs,weights,output,slots,scaling)",
    "lora.punica_wrapper.punica_cpu": "bgmv_shrink",
    "lora.punica_wrapper.punica_cpu.PunicaWrapperCPU": "token_lora_indices add_lora_linear(y,x,a,b,scale,widths)",
    "lora.request.LoRARequest": "lora_name lora_int_id lora_path",
    "model_executor.layers.linear.LinearBase": "quant_method",
    "model_executor.layers.quantization.base_config.QuantizeMethodBase": "process_weights_after_loading(layer)",
    "model_executor.layers.utils": "dispatch_cpu_unquantized_gemm(layer,remove_weight=)",
    "model_executor.models.interfaces.SupportsEagle3": "set_aux_hidden_state_layers(layers)",
    "model_executor.models.transformers.base.Base": "load_weights(weights) set_aux_hidden_state_layers(layers)",
    "outputs.CompletionOutput": "index text token_ids logprobs",
    "outputs.RequestOutput": "request_id outputs finished prompt_logprobs",
    "platforms.interface.Platform": "is_cpu() is_cuda_alike()",
    "renderers.BaseRenderer": "tokenizer chat_template_config",
    "renderers.types.ChatTemplateConfig": "chat_template default_chat_template_kwargs",
    "v1.core.kv_cache_utils": "_gen_lora_extra_hash_keys(request)",
    "v1.core.sched.output.CachedRequestData": "req_ids num_computed_tokens",
    "v1.core.sched.output.NewRequestData": "req_id prompt_token_ids sampling_params num_computed_tokens",
    "v1.core.sched.output.SchedulerOutput": """scheduled_new_reqs scheduled_cached_reqs finished_req_ids
        num_scheduled_tokens total_num_scheduled_tokens""",
    "v1.core.sched.request_queue.RequestQueue": "add_request(request) peek_request() remove_requests(requests)",
    "v1.core.sched.scheduler.Scheduler": f"""{" ".join(_PRIVATE_NAMES)} schedule() has_unfinished_requests()
        _preempt_request(request,time)""",
    "v1.engine.async_llm.AsyncLLM": """vllm_config model_config remove_lora(id) check_health()
        collective_rpc(method,args=,kwargs=) pause_generation(mode=,clear_cache=) resume_generation()
        engine_core get_supported_tasks() generate(prompt,sampling,id,lora_request=,priority=,data_parallel_rank=)""",
    "v1.engine.core.EngineCoreProc": "model_executor scheduler collective_rpc(method,timeout,args,kwargs)",
    "v1.engine.core_client.AsyncMPClient": "core_engines call_utility_all_async(method,a,b,c,d)",
    "v1.engine.core_client.EngineCoreClient": "shutdown()",
    "v1.engine.llm_engine.LLMEngine": """model_config engine_core add_request(id,prompt,sampling) step()
        abort_request(ids) has_unfinished_requests()""",
    "v1.executor.multiproc_executor.MultiprocExecutor": "collective_rpc(method,timeout,args,kwargs,non_block=)",
    "v1.request.Request": "priority lora_request next_decode_eligible_step is_finished()",
    "v1.worker.cpu_worker.CPUWorker": "model_runner",
    "v1.worker.gpu_worker.Worker": """rank device vllm_config model_config model_runner get_model() load_model()
        execute_model(step) reload_weights(weights_path=) add_lora(request)""",
    "v1.worker.gpu.model_runner.GPUModelRunner": """get_model() use_aux_hidden_state_outputs execute_model_state
        lora_manager sampler reload_weights(weights_path=)""",
    "v1.worker.gpu.sample.output.SamplerOutput": "sampled_token_ids",
    "v1.worker.gpu.sample.sampler.Sampler": "__call__(logits,batch)",
    "v1.worker.gpu.model_runner.ExecuteModelState": "aux_hidden_states input_batch",
    "v1.worker.gpu.input_batch.InputBatch": "req_ids",
    "engine.arg_utils.EngineArgs": """dtype max_model_len kv_cache_memory_bytes worker_extension_cls block_size
        enforce_eager gpu_memory_utilization node_rank data_parallel_start_rank""",
    "sampling_params.RequestOutputKind": "CUMULATIVE",
    "sampling_params.SamplingParams": """temperature detokenize max_tokens stop_token_ids logprobs allowed_token_ids
        output_kind""",
}
# Names that stand in vLLM's source in a form that has no definition to look up.
MENTIONS = {
    "entrypoints.cli.main": ['"--omni"', "cmd.validate(args)"],
    "entrypoints.common.cli_args": ["api_server_count", '"--grpc"', '"--headless"'],
    "envs": ['"VLLM_USE_RUST_FRONTEND"', '"VLLM_API_KEY"'],
    "entrypoints.generate.api_router": ["state.openai_serving_chat"],
    "model_executor.layers.utils": ["layer.cpu_linear"],
    "plugins": ['"vllm.general_plugins"', '"vllm.endpoint_plugins"'],
    "v1.worker.gpu.model_runner": ["sampler_output = self.sampler(logits, input_batch)"],
    "v1.metrics.loggers": ['"vllm:lora_requests_info"'],
}
SOURCES = {
    path: ast.parse(path.read_text()) for package in ("knowsvc", "trainer") for path in (ROOT / package).rglob("*.py")
}


@pytest.fixture(scope="module")
def vllm():
    wheels = sorted((ROOT / ".venv" / "vllm-source").glob("*.whl"))
    return Wheel(needs(wheels, "Official vLLM's wheel is not here: `make test` fetches it")[-1])


def test_every_import_exists_and_takes_the_arguments_that_we_give(vllm):
    called = set()
    for tree in SOURCES.values():
        imported = {
            alias.asname or alias.name: f"{node.module}.{alias.name}"
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "vllm"
            for alias in node.names
        }
        for name in imported.values():
            vllm.find(name)
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and (name := imported.get(ast.unparse(node.func))):
                vllm.signature(name).bind(*node.args, **{each.arg: None for each in node.keywords if each.arg})
                called.add(name)
    assert {"vllm.LLM", "vllm.lora.request.LoRARequest"} < called


@pytest.mark.parametrize("owner", USES)
def test_every_member_exists_and_takes_the_arguments_that_we_give(vllm, owner):
    for name, call, arguments in (use.rstrip(")").partition("(") for use in USES[owner].split()):
        assert vllm.find(f"vllm.{owner}.{name}")
        if call:
            given = list(filter(None, arguments.split(",")))
            keywords = {each.removesuffix("="): None for each in given if each.endswith("=")}
            vllm.signature(f"vllm.{owner}.{name}").bind(*given[: len(given) - len(keywords)], **keywords)


def test_other_names_stand_in_the_source(vllm):
    missing = [name for module, names in MENTIONS.items() for name in names if name not in vllm.text(f"vllm.{module}")]
    assert not missing


def test_every_flag_that_we_add_or_advise_exists(vllm, monkeypatch):
    monkeypatch.setattr(launch, "default_worker", lambda: CPU_WORKER)
    stored = [Lora({"down_proj": Factors(torch.ones(1, 1), torch.ones(1, 1))})]
    commands = (launch.command(Settings(adapters=adapters), [], stored) for adapters in ("meta", "all"))
    flags = {argument for command in commands for argument in command if argument.startswith("--")}
    assert {"--worker-cls", "--lora-target-modules", "--scheduler-cls"} < flags
    for path in (ROOT / "knowsvc" / "engines" / "vllm").rglob("*.py"):
        flags |= set(re.findall(r"(?<= )--[a-z-]*[a-z]\b", path.read_text()))
    flags -= {"--adapters", "--hidden-states"}  # Those of `knowsvc serve`.

    parsers = vllm.text("vllm.engine.arg_utils") + vllm.text("vllm.entrypoints.common.cli_args")
    offered = {*re.findall(r'"(--[a-z-]+)"', parsers)}
    offered |= {f"--{field.replace('_', '-')}" for field in re.findall(r"^    (\w+): ", parsers, re.MULTILINE)}
    assert not flags - offered


def test_the_lookup_notices_what_a_release_has_dropped(vllm):
    with pytest.raises(LookupError):
        vllm.find("vllm.v1.core.sched.scheduler.Scheduler.no_such_name")
    with pytest.raises(TypeError):
        vllm.signature("vllm.v1.engine.async_llm.AsyncLLM.pause_generation").bind(no_such_argument=None)
