from review.diffs import Stretch, between


def test_a_sentence_added_at_the_end_leaves_the_last_word_alone():
    assert between("Here it is.", "Here it is. Sorry!") == [
        Stretch(same="Here it is. "),
        Stretch(added="Sorry!"),
        Stretch(same="\n"),
    ]
