"""File names in unknown encodings, as text. Names that differ must stay different."""

import re
import zipfile

UTF8_NAMES = 0x800  # a flag on a zip's entry
# In Shift-JIS, GBK and Big5, a letter's second byte can be the byte of a backslash.
SURE_BACKSLASH = re.compile(r"(?<![^\0-\x7f])\\")
DOUBTFUL_BACKSLASH = re.compile(r"\\(?=([^/\\]*))")  # once the sure ones are gone


def decode_name(name: bytes) -> str:
    try:
        return name.decode()
    except UnicodeDecodeError:
        return name.decode("cp437")  # the zip format's default, which has a sign for every byte


def zip_paths(entries: list[zipfile.ZipInfo], one_student: bool) -> list[str]:
    """Each entry's path, with / between its parts, though some Windows tools write backslashes."""
    paths = list(map(_with_sure_separators, entries))
    names = {name for path in paths for name in path.split("/")[1:] if name}
    has_slashes = any("/" in entry.filename for entry in entries)

    def settle(backslash: re.Match[str]) -> str:
        after, is_last = backslash[1], backslash.end() == len(backslash.string)
        if is_last or after in names or after.lower().startswith("ex"):
            return "/"
        if has_slashes:
            return "\\"
        if one_student:  # then a wrong split mixes up nobody's work
            return "/"
        raise ValueError(
            f"its names are not in UTF-8, so the backslash in {backslash.string} may end a "
            "folder's name or be half of a letter. Unzip it on the computer that made it, and "
            "grade the folder."
        )

    return [
        path if "/" in entry.filename else DOUBTFUL_BACKSLASH.sub(settle, path)
        for entry, path in zip(entries, paths, strict=True)
    ]


def _with_sure_separators(entry: zipfile.ZipInfo) -> str:
    path = entry.filename
    if not entry.flag_bits & UTF8_NAMES:
        try:
            path = path.encode("cp437").decode()  # macOS writes UTF-8 without saying so
        except UnicodeDecodeError:
            return SURE_BACKSLASH.sub("/", path)
        except UnicodeEncodeError:
            pass  # zipfile found the name in Unicode, in an extra field
    return path.replace("\\", "/")
