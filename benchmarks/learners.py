"""What llmdef's `learn` is set beside: DSPy's nearest examples, and a classifier alone."""

from contextlib import redirect_stderr, redirect_stdout
from io import StringIO


def tf_idf():
    """Of words and of characters, with equal weight."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union

    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )


def classifier(cases):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    fitted = make_pipeline(tf_idf(), LogisticRegression(C=10)).fit(*zip(*cases, strict=True))
    return lambda text: str(fitted.predict([text])[0])


def dspy_nearest(job, cases, adapter="JSONAdapter"):
    """KNNFewShot with the 8 nearest cases, in one request.

    DSPy has the schema enforced only for a model whose name it knows, such as `Job`'s default.
    """
    import dspy

    dspy.configure_cache(enable_disk_cache=False, enable_memory_cache=False)
    # DSPy embeds each input after its field's name, and takes only dense vectors.
    fitted = tf_idf().fit([f"text: {text}" for text, _ in cases])
    embedder = dspy.Embedder(lambda texts: fitted.transform(texts).toarray(), caching=False)
    fields = {"text": (str, dspy.InputField()), "answer": (job.annotation, dspy.OutputField())}
    examples = [
        dspy.Example(text=text, answer=answer).with_inputs("text") for text, answer in cases
    ]
    nearest = dspy.KNNFewShot(8, examples, embedder, max_bootstrapped_demos=0)
    program = nearest.compile(dspy.Predict(dspy.Signature(fields, job.instruction)))
    model = dspy.LM(**job.litellm, model_type="chat", cache=False, num_retries=0)
    settings = {"lm": model, "adapter": getattr(dspy, adapter)()}

    def call(text):
        # It prints a line and a progress bar on each call.
        with dspy.context(**settings), redirect_stdout(None), redirect_stderr(StringIO()):
            return program(text=text).answer

    return call
