import numpy as np

from congener.inverted_index.text_column import join_texts
from congener.runtime.jit import create_readonly_view


def test_joined_texts_equal_python_join():
    texts = [text.encode() for text in ("A-1", "", "µ°", "x" * 300)]
    column = np.frombuffer(b"".join(texts), np.uint8)
    offsets = create_readonly_view(np.cumsum([0, *map(len, texts)], dtype=np.uint32))
    for indices in [], [1], [3, 0, 1, 2, 0]:
        joined = join_texts(column, offsets, np.array(indices, np.int64))
        assert joined.tobytes() == b"\0".join(texts[index] for index in indices)
