import os
import subprocess

from retentive.workspace.repository import project_of, relative_to


def test_a_project_is_its_repository_whatever_the_worktree_or_subfolder(tmp_path, monkeypatch):
    def git(folder, *arguments):
        settings = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "protocol.file.allow=always"]
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        subprocess.run(["git", *settings, *map(str, arguments)], cwd=folder, env=environment, check=True)

    shop, namesake, loose = (tmp_path / name for name in ("a/shop", "b/shop", "notes/2026"))
    for folder in (shop / "src", namesake, loose):
        folder.mkdir(parents=True)
    for folder in (tmp_path, shop, namesake):
        git(folder, "init")
        git(folder, "commit", "--allow-empty", "-m", "Begin")
    git(shop, "worktree", "add", tmp_path / "elsewhere")
    git(shop, "submodule", "add", namesake, "vendor")
    (tmp_path / "link").symlink_to(shop)
    monkeypatch.setenv("HOME", str(tmp_path))

    same = [
        shop,
        shop / "src",
        shop / "gone",
        tmp_path / "elsewhere",
        tmp_path / "link",
        shop / ".claude/worktrees/x/src",
    ]
    assert {project_of(str(folder)) for folder in same} == {str(shop)}
    apart = [str(folder) for folder in (namesake, shop / "vendor", loose)] + ["C:\\Users\\ada\\shop"]
    assert list(map(project_of, apart)) == apart


def test_only_paths_within_the_project_are_shortened():
    inside = "/a/shop/x.py `/a/shop/.claude/worktrees/w/y.py` /home/ada/.codex/worktrees/1f/shop/z.py"
    assert relative_to("/a/shop", inside) == "x.py `y.py` z.py"
    assert relative_to("/a/shop", outside := "/a/shop2/x.py /b/a/shop/x.py cd /a/shop") == outside
