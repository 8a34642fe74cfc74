"""Tell by its path whether a file is of a kind that holds keys or passwords."""

import fnmatch
import re
from functools import lru_cache

from pathspec import GitIgnoreSpec

# Written as in a .gitignore file, so a pattern matches at any depth and `!` makes an exception.
_SECRETS = GitIgnoreSpec.from_lines(
    [
        # Environment variables.
        *(".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc*", ".flaskenv", ".dev.vars"),
        ".renviron",
        # Logins to registries, hosts and databases.
        *(".npmrc", ".yarnrc*", ".pypirc", "pip.conf", ".netrc", "_netrc", ".dockercfg"),
        *(".pgpass", ".pg_service.conf", ".my.cnf", ".htpasswd", ".s3cfg", ".boto", "rclone.conf"),
        *(".databrickscfg", ".terraformrc", ".httr-oauth", "kubeconfig*", "*.kubeconfig"),
        *(".ssh/", ".aws/", ".azure/", ".gnupg/", ".kube/", ".kaggle/", ".secrets/"),
        *("**/.docker/config.json", ".*_history"),
        # Private keys and their stores.
        *("*.key", "*.pem", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
        *("*.keytab", "*.ovpn", "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
        # Settings for one machine or one deployment.
        *("*.tfvars", "*.tfvars.json", "*.tfstate", "*.tfstate.*", "local_settings.py"),
        *("local.settings.json", "local.properties"),
        *(
            name + ending
            for name in (
                *("*.local", "*credential", "*credentials", "*credentials[._-]*", "creds"),
                *("*secret", "*secrets", "*secrets[._-]*", "client_secret*", "auth", "kaggle"),
                *("token", "*[._-]token", "key", "*api*key", "*api*keys", "*private*key"),
                *("*service*account*", "password", "passwords"),
            )
            for ending in (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".txt")
        ),
        *("credentials", ".git-credentials", "secrets", ".secret", "*.secret", "*.token"),
        "*accesskeys.csv",
        # Templates without the values, and the public halves of keys.
        *("!*.example", "!*.sample", "!*.template", "!*.example.*", "!*.pub"),
        # A folder of this name is a virtual environment, and one among packages is a library.
        *("!**/.env/**", "!**/site-packages/**", "!**/node_modules/**"),
    ]
)


def holds_secrets(path: str) -> bool:
    """`path` is relative to a repository or a task folder, as in `deploy/prod/.env`."""
    path = path.lower()
    return any(map(_is_in_a_pattern, path.split("/"))) and _SECRETS.match_file(path)


@lru_cache(maxsize=1024)
def _is_in_a_pattern(name: str) -> bool:
    """A quick first look, as a folder of data can hold a million files."""
    return bool(_last_names().match(name))


@lru_cache(maxsize=1)
def _last_names() -> re.Pattern[str]:
    patterns = (str(getattr(each, "pattern", "")) for each in _SECRETS.patterns if each.include)
    names = (pattern.rstrip("/").rpartition("/")[2] for pattern in patterns)
    return re.compile("|".join(map(fnmatch.translate, names)))
