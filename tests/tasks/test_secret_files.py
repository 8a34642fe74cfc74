import pytest

from socratic.tasks.secret_files import holds_secrets

SECRETS = [
    ".envrc",
    "deploy/prod/.env",
    ".env.production",
    "prod.env",
    "web/.npmrc",
    "certs/Server.KEY",
    "id_rsa",
    "settings.local.yaml",
    "credentials.json",
    "a/b/kaggle.json",
    ".aws/config",
    ".streamlit/secrets.toml",
    "gcp-service-account.json",
    "openai_api_key.txt",
    "hf_token.txt",
    "terraform.tfstate",
    "secrets/db",
]
ORDINARY = [
    "train.csv",
    "keys.csv",
    "settings.yaml",
    "tokenizer.json",
    "tokens.txt",
    ".env.example",
    "id_rsa.pub",
    "src/secrets.py",
    "environment.yml",
    ".env/lib/site.py",
    "special_tokens_map.json",
    "package.json",
]


@pytest.mark.parametrize("path", SECRETS)
def test_a_file_of_keys_is_known_at_any_depth(path):
    assert holds_secrets(path)


@pytest.mark.parametrize("path", ORDINARY)
def test_data_code_and_templates_are_no_secrets(path):
    assert not holds_secrets(path)
