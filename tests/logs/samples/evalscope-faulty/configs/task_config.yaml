agent_config: null
analysis_report: false
api_key: '**********'
api_url: http://127.0.0.1:18777/v1
chat_template: null
collect_perf: true
dataset_args:
  gsm8k:
    few_shot_num: 0
    local_path: qa
    subset_list:
    - small
    - large
dataset_dir: datasets
dataset_hub: local
datasets:
- gsm8k
debug: false
dry_run: false
enable_progress_tracker: false
eval_backend: Native
eval_batch_size: 8
eval_config: null
eval_type: openai_api
evalscope_version: 1.16.0
evaluation_identity:
  benchmarks:
    gsm8k:
      cache_source: null
      evaluation_version: v1.2
      fingerprint: sha256:860983fa0b210ce5129284dee5272f370a921693f4bcce3346492d2c0a3e3e01
      review_pending: false
  schema_version: 1
generation_config:
  batch_size: 8
  retries: 1
  retry_interval: 0
ignore_errors: true
judge:
  aggregation: mean
  contract:
    prompt_template: null
    score_mapping: null
    score_type: pattern
    system_prompt: null
  min_valid_judges: 1
  models: []
  position_swap: auto
  repeats: 1
  strategy: auto
limit: null
model: faulty
model_args: {}
model_id: faulty
model_task: text_generation
no_timestamp: false
repeats: 2
rerun_review: false
resolved_benchmarks:
  gsm8k:
    aggregation: mean
    answer_parser_version: null
    dataset_hub: local
    dataset_id: qa
    dataset_revision: null
    default_subset: default
    dependencies: {}
    eval_split: test
    extra_params: {}
    few_shot_num: 0
    few_shot_prompt_template: 'Here are some examples of how to solve similar problems:


      {fewshot}


      {question}

      Please reason step by step, and put your final answer within \boxed{{}}.'
    few_shot_random: false
    filters: null
    max_image_bytes: null
    metric_list:
    - accuracy:
        numeric: true
    name: gsm8k
    primary_metric: null
    prompt_template: '{question}

      Please reason step by step, and put your final answer within \boxed{{}}.'
    query_template: null
    sandbox_config: {}
    shuffle: false
    shuffle_choices: false
    subset_list:
    - small
    - large
    system_prompt: null
    train_split: train
sandbox:
  default_config: {}
  enabled: false
  engine: docker
  manager_config: {}
  pool_size: null
sandbox_manager_config: {}
sandbox_type: docker
seed: 42
stream: null
timeout: null
use_cache: null
use_sandbox: false
work_dir: evalscope/faulty/20261231_041419
