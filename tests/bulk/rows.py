"""A model that doubles the number in each row, alone or in a pack."""

import json
import re


def number_in(seen):
    return int(re.search(r"#(\d+)", seen.messages[1][1])[1])


def pack_in(seen):
    """{id: number}, empty for a request that is not a pack."""
    found = re.findall(r'^(\d+): "#(\d+)', seen.messages[-1][1], re.MULTILINE)
    return {int(id): int(number) for id, number in found}


def double(seen):
    if pack := pack_in(seen):
        rows = [{"id": id, "answer": 2 * n} for id, n in reversed(pack.items())]
        return json.dumps({"value": rows})
    return json.dumps({"value": 2 * number_in(seen)})


def rows(count):
    return [f"#{n}" for n in range(count)]


def doubled(count):
    return [2 * n for n in range(count)]


def values(via, function, items, **options):
    return [call.value for call in via.collect(lambda: function.map(items, **options))]
