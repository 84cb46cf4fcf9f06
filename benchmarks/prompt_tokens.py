"""Prompt tokens for a nested invoice schema with descriptions and constraints."""

from .libraries import PEERS, Baml, Job, Llmdef, installed, label
from .measure import prompt_tokens
from .report import Report
from .samples import Invoice, invoice, one_line
from .server import recording_server

STATED = "BAML, constraints written into descriptions"
DESCRIPTIONS = ("VAT number, if printed", "Before tax", "As printed", "Including tax")
# Each constraint, in the spellings that the libraries use.
CONSTRAINTS = (
    ("<=20 chars", '"maxLength":20'),
    ("YYYY-MM-DD", '"format":"date"', "// date"),
    (">=1 items", '"minItems":1'),
    ("int>=1", '"minimum":1', "// >=1\\n"),
    (">=0", '"minimum":0'),
    (">0", '"exclusiveMinimum":0'),
)


def run(quick=False):
    report, rows = Report(), {}
    with recording_server(one_line(invoice(1))) as (url, seen):
        job = Job(Invoice, "Extract the invoice.", url)
        entries = [(Llmdef, "prompt", label(Llmdef, "prompt"), {})]
        for peer in filter(installed, PEERS):
            entries += [(peer, mode, label(peer, mode), {}) for mode in peer.MODES]
        if installed(Baml):
            entries.append((Baml, "prompt", STATED, {"state_constraints": True}))
        best = {}
        for library, mode, name, options in entries:
            library(job, mode, **options).call("x")
            body = seen[-1][0]
            count, kept = prompt_tokens(body), _kept(body)
            rows[name] = (count, *kept)
            best[library.NAME] = min(count, best.get(library.NAME, count))
    header = (f"Descriptions, of {len(DESCRIPTIONS)}", f"Constraints, of {len(CONSTRAINTS)}")
    report.table(("Library", "Prompt tokens", *header), [(n, *row) for n, row in rows.items()])
    report.panel("Prompt tokens, invoice schema", "lower", best)
    if installed(Baml):
        ours = best["llmdef"]
        report.at_most("Over BAML stating the same constraints", ours / rows[STATED][0], 0.75)
        report.at_most("Over BAML stating none", ours / best["BAML"], 0.75)
    lost = len(DESCRIPTIONS) + len(CONSTRAINTS) - sum(rows[label(Llmdef, "prompt")][1:])
    report.target("No description or constraint lost", f"{lost} lost", not lost)
    return report


def _kept(body):
    def squeezed(text):
        return text.replace(" ", "").replace('\\"', '"')

    sent = squeezed(one_line(body))
    constraints = sum(any(squeezed(form) in sent for form in forms) for forms in CONSTRAINTS)
    return sum(squeezed(text) in sent for text in DESCRIPTIONS), constraints
