import pandas as pd
import pytest

import mixedbook as mb
from mixedbook.data.bundled.export import tables


def test_the_files_are_what_the_script_exports():
    exported = tables()
    assert set(exported) == set(mb.dataset_names())
    for name, table in exported.items():
        assert mb.load_dataset(name).to_csv() == table.to_csv()


@pytest.mark.parametrize("name", mb.dataset_names())
def test_each_data_set_is_described_and_reads_like_any_file(name):
    info, data = mb.dataset_info(name), mb.load(name)
    assert list(info.columns) == list(data)
    assert info.source and info.citation and info.licence
    pd.testing.assert_frame_equal(mb.read_table(mb.data_file(name)), data, check_exact=True)


def test_the_crossover_trial_has_its_published_counts():
    wide = mb.load_dataset("crossover").pivot(index=["sequence", "subject"], columns="period")
    counts = wide["abnormal"].groupby(["sequence", 0, 1]).size()
    assert counts.tolist() == [18, 2, 4, 9, 22, 6, 6]
    assert (wide["active"].loc["active first"] == [1, 0]).all(axis=None)


@pytest.mark.parametrize("load", [mb.load, mb.load_dataset])
def test_a_misspelt_name_gets_the_nearest(load):
    with pytest.raises(mb.InputError, match="'sleepstudy'"):
        load("sleepstdy")
