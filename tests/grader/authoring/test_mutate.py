"""`kata mutate` finds a hole when there is one."""

from support import cli

from grader.authoring.mutants import mutants


def test_only_answers_are_edited():
    source = "A = 1 + 2\ndef f(é):\n    ### BEGIN SOLUTION\n"
    source += "    return é.exp() < 3\n    ### END SOLUTION\n"
    assert [mutant.source.split("\n")[3].strip() for mutant in mutants(source)] == [
        "return (é.exp() <= 3)",
        "return (é.exp() > 3)",
        "return (é) < 3",
        "return é.exp() < (4)",
    ]


def test_survivor_is_a_hole_until_it_is_explained(workspace):
    assert cli("mutate", "2", cwd=workspace).returncode == 0
    solution = workspace / "solutions/ex02_scaling.py"
    solution.write_text(solution.read_text().replace("return scores /", "return scores.clone() /"))
    result = cli("mutate", "2", cwd=workspace)
    assert (result.returncode, "scores.clone() -> scores" in result.stdout) == (1, True)
    with (workspace / "solutions/catalogue/02_scaling.toml").open("a") as catalogue:
        catalogue.write('[equivalent]\n"scores.clone() -> scores" = "A copy has the same values."')
    assert cli("mutate", "2", cwd=workspace).returncode == 0
