from review.diffs import Chunk, between


def test_a_sentence_added_at_the_end_leaves_the_last_word_alone():
    assert between("Here it is.", "Here it is. Sorry!") == [
        Chunk(same="Here it is. "),
        Chunk(added="Sorry!"),
        Chunk(same="\n"),
    ]
