"""A pretrained demo through the command line, with a folder of the user's and with no network."""

import http.server
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel

from demos.gpt2_weights import REPOSITORY, encode_prompt
from demos.hub import Checkpoint
from grader.course.course import Course
from grader.course.workspace import copy_course
from grader.errors import KataError

ROOT = Path(__file__).resolve().parents[2]
WORDS = ["the", "cat", "sat", "on", "mat", "$x^$", "?"]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    list(copy_course(Course(ROOT), folder))
    return folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    torch.manual_seed(0)
    sizes = {"vocab_size": len(WORDS), "n_positions": 32, "n_embd": 8, "n_head": 2, "n_layer": 1}
    model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=None, eos_token_id=None))
    model.save_pretrained(folder)
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


@pytest.fixture
def demo(workspace, tmp_path):
    """Runs `kata demo` offline, with nothing in the Hub's cache."""
    ours = ("KATA_", "PYTEST_", "MAKE", "HF_", "HUGGINGFACE_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    env |= {"KATA_WARM": "0", "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}

    def run(*args):
        command = [sys.executable, "-P", "-m", "grader", "demo", "--reference", *map(str, args)]
        done = subprocess.run(
            command, cwd=workspace, env=env, capture_output=True, text=True, timeout=300
        )
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.mark.parametrize("kata", ["ex11_gpt", "ex13_sampling"])
def test_a_local_folder_needs_no_network(demo, workspace, tiny, kata):
    done = demo(kata[2:4], "--model", tiny, "--text", "the cat sat")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "the cat sat" in done.stdout
    assert (workspace / "pictures" / f"{kata}.png").read_bytes().startswith(b"\x89PNG")


def test_a_missing_file_is_named(demo, tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "partial")
    (folder / "model.safetensors").unlink()
    done = demo("11", "--model", folder)
    assert done.returncode == 2
    assert f"has no model.safetensors. Copy it from {REPOSITORY}." in done.stderr


def test_being_offline_is_explained(demo):
    done = demo("11")
    assert done.returncode == 2
    assert "Are you offline?" in done.stderr
    assert "--model FOLDER" in done.stderr


class BusyHub(http.server.BaseHTTPRequestHandler):
    """Has one small file, and answers the first two requests with 429."""

    def do_HEAD(self):
        self.server.requests += 1
        self.send_response(429 if self.server.requests <= 2 else 200)
        for header in ("ETag", "e" * 40), ("X-Repo-Commit", "c" * 40), ("Content-Length", "2"):
            self.send_header(*header)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"[]")


def test_a_busy_hub_is_asked_again(tmp_path):
    with http.server.HTTPServer(("127.0.0.1", 0), BusyHub) as hub:
        hub.requests = 0
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_HOME": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        code = "from demos.hub import Checkpoint; print(Checkpoint('a/b').json('config.json'))"
        done = subprocess.run(
            [sys.executable, "-c", code],
            cwd=ROOT,
            env=env | {"NO_PROXY": "127.0.0.1", "HF_HUB_DISABLE_TELEMETRY": "1"},
            capture_output=True,
            text=True,
            timeout=120,
        )
        hub.shutdown()
    assert done.stdout.endswith("[]\n"), done.stderr


def test_a_broken_file_is_named(tiny, tmp_path):
    (tmp_path / "model.safetensors").write_bytes((tiny / "model.safetensors").read_bytes()[:100])
    with pytest.raises(KataError, match=r"model\.safetensors cannot be read"):
        Checkpoint(REPOSITORY, tmp_path).tensors()


def test_a_text_that_is_too_long_is_explained(tiny):
    with pytest.raises(KataError, match="17 tokens, and there is room for 16"):
        encode_prompt(Checkpoint(REPOSITORY, tiny), "cat " * 17, n_new=16)
