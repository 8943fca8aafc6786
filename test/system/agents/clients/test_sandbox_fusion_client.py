import asyncio
import base64
import importlib.metadata
import importlib.util
import os
import sys

import pytest
import requests
from sandbox_fusion import RunCodeRequest, RunJupyterRequest, run_code, run_code_async, run_jupyter, set_endpoint

BASE = os.environ["FUMEHOOD_URL"] + "/compat/sandboxfusion"
ENDPOINT = BASE.replace("://", f"://user:{os.environ['FUMEHOOD_API_KEY']}@")
set_endpoint(ENDPOINT)


def run(language, code, **fields):
    return run_code(RunCodeRequest(language=language, code=code, **fields), max_attempts=1)


def encode(data):
    return base64.b64encode(data).decode()


@pytest.fixture(scope="module")
def verl():
    """Loads only verl's package for this reward, because the rest of verl needs PyTorch."""
    path = importlib.metadata.distribution("verl").locate_file("verl/utils/reward_score/sandbox_fusion/__init__.py")
    spec = importlib.util.spec_from_file_location("verl_reward", path)
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    return sys.modules[spec.name]


@pytest.mark.parametrize(
    "language, code, is_compiled",
    [
        ("python", "print(input())", False),
        ("bash", "cat", False),
        ("nodejs", "process.stdin.pipe(process.stdout)", False),
        ("cpp", "#include <iostream>\nint main() { std::cout << std::cin.rdbuf(); }", True),
        ("java", "public class Main { public static void main(String[] a) throws Exception { System.in.transferTo(System.out); } }", True),
    ],
)
def test_runs_a_language(language, code, is_compiled):
    reply = run(language, code, stdin="héllo\n", compile_timeout=60)
    assert (reply.status, reply.run_result.status, reply.run_result.return_code) == ("Success", "Finished", 0)
    assert reply.run_result.stdout == "héllo\n"
    assert (reply.compile_result is not None) == is_compiled


@pytest.mark.parametrize(
    "language, code",
    [
        ("pytest", "def test_it(): assert 2 == NUMBER"),
        ("go_test", 'package demo\nimport "testing"\nfunc TestIt(t *testing.T) { if 2 != NUMBER { t.Fail() } }'),
    ],
)
def test_runs_tests(language, code):
    statuses = [run(language, code.replace("NUMBER", number), run_timeout=100).status for number in "23"]
    assert statuses == ["Success", "Failed"]


def test_tells_failures_apart():
    crashed = run("python", "import os; os.abort()")
    assert (crashed.status, crashed.run_result.status, crashed.run_result.return_code) == ("Failed", "Finished", -6)
    late = run("bash", "echo so far; sleep 100", run_timeout=2.5).run_result
    assert (late.status, late.return_code, late.stdout) == ("TimeLimitExceeded", None, "so far\n")
    unbuilt = run("cpp", "int main() { return missing; }", compile_timeout=60)
    assert (unbuilt.status, unbuilt.compile_result.return_code, unbuilt.run_result) == ("Failed", 1, None)
    assert "missing" in unbuilt.compile_result.stderr
    slow = run("cpp", "int main() {}", compile_timeout=0.001)
    assert (slow.status, slow.compile_result.status, slow.run_result) == ("Failed", "TimeLimitExceeded", None)


def test_brings_files_back_by_the_names_asked_for():
    reply = run(
        "bash",
        "cp in/data 'a[1]*'; touch a1x; head -c 100000 /dev/zero >big; exit 1",
        files={"in/data": encode(b"\xff\x00"), "skipped": None},
        fetch_files=["./a[1]*", "in/data", "big", "absent"],
    )
    assert reply.files == {"./a[1]*": encode(b"\xff\x00"), "in/data": encode(b"\xff\x00"), "big": encode(bytes(100000))}


def test_runs_the_source_as_it_is():
    assert run("python", "```python\nprint(1)\n```").status == "Failed"
    assert run("python", "import main", files={"main.py": encode(b"print(2)")}).run_result.stdout == "2\n"


def test_async():
    reply = asyncio.run(run_code_async(RunCodeRequest(language="bash", code="echo hi"), max_attempts=1))
    assert reply.run_result.stdout == "hi\n"


def test_refuses_by_name():
    with pytest.raises(Exception, match='422.*language: ."cuda." is not served'):
        run("cuda", "")
    with pytest.raises(Exception, match="422.*compile_timeout: a compiler gets 60 seconds"):
        run("cpp", "", compile_timeout=61)
    with pytest.raises(Exception, match="422.*fetch_files.0.: .* leaves the working directory"):
        run("bash", "", fetch_files=["/etc/passwd"])
    with pytest.raises(Exception, match="422.*run_jupyter is not served"):
        run_jupyter(RunJupyterRequest(cells=["1"]), max_attempts=1)
    assert requests.get(f"{ENDPOINT}/v1/ping").json() == "pong"
    assert requests.post(f"{BASE}/run_code", json={"language": "bash", "code": ""}).status_code == 401


def test_verl_scores_many_cases_at_once(verl):
    cases = {"inputs": [str(n) for n in range(40)], "outputs": [f"{n * 2}\n" for n in range(40)]}
    reply = "Like so:\n```python\nn = int(input())\nprint(n * 2 if n < 30 else 0)\n```"
    score, details = verl.compute_score(f"{ENDPOINT}/run_code", None, 1024, reply, cases, timeout=60)
    assert (score, [each["status"] for each in details]) == (0.75, ["success"] * 30 + ["wrong_answer"] * 10)


def test_verl_tells_failures_apart(verl):
    def check(code, language="python", timeout=60, **fields):
        cases = {"inputs": ["[1, 2]"], "outputs": ["3"], **fields}
        return verl.check_correctness(f"{ENDPOINT}/run_code", cases, code, timeout, 128, language)[0]

    assert check("def total(numbers): return sum(numbers)", fn_name="total") == [True]
    assert check("1 / 0") == [-2]
    assert check("x = 'a' * 2**28; print(3)") == [-2]
    assert check("import time; time.sleep(100)", timeout=2) == [-3]
    assert check("int main( {", "cpp") == [-4]
