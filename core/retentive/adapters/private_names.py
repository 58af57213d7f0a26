"""Checking that a framework still has the private names on which its adapter relies."""

from importlib import import_module, metadata

from retentive.errors import MissingExtraError


def require_private_names(kit: str, package: str, *names: str) -> None:
    """Raises `MissingExtraError` if one of the names has gone. Call it before the imports that use them.

    Args:
        kit: The framework's name on PyPI, which is also that of the extra whose bounds fit these names.
        package: The framework's import name.
        names: Each is "module:name" or "module:Class.attribute", with the module given from within `package`.
    """
    import_module(package)  # a framework that is not installed at all is `needs_extra`'s to report
    for name in names:
        if not _exists(f"{package}.{name}"):
            raise MissingExtraError(
                f"{kit} {metadata.version(kit)} has no {package}.{name.replace(':', '.')}, which Retentive's adapter "
                "relies on. Upgrade Retentive, or install a version of the framework that it supports. "
                f'In the Retentive checkout, run: pip install ".[{kit}]"'
            )


def _exists(name: str) -> bool:
    module, _, path = name.partition(":")
    owner, _, attribute = path.rpartition(".")
    try:
        holder = getattr(import_module(module), owner) if owner else import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):  # it is there, and lacks a dependency
            raise
        return False
    except AttributeError:
        return False
    # A dataclass's field with no default is only an annotation.
    declared = (vars(base).get("__annotations__", {}) for base in getattr(holder, "__mro__", ()))
    return hasattr(holder, attribute) or any(attribute in annotations for annotations in declared)
