"""Label a column. A second run is answered from the cache. Set LLMDEF_MODEL to run it."""

from typing import Literal

import pandas as pd

from llmdef import llm_function


@llm_function(cache="sentiment.db")
def sentiment(review: str) -> Literal["positive", "negative"]:
    """Classify the product review."""


table = pd.DataFrame({"review": ["Works perfectly.", "Broke within a day.", "I love it."]})
calls = list(sentiment.map(table["review"], rpm=600))
table["sentiment"] = [call.value if call.ok else None for call in calls]
table["cached"] = [call.cached for call in calls]
print(table)
