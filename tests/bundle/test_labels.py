"""Task prefixes and metric labels lose files and machines, and nothing else."""

import pytest

from procprof.bundle.redaction.redactor import Redactor
from procprof.store.manifest import Manifest

ORDINARY = """read-parquet sum-aggregate getitem Model.fit Series.map np.sum dask.array.linalg.svd
    _Tree.fit_transform lambda shuffle-split random_sample from_pandas conv_3_3 scale_0.5 disk_io
    train_conv_net thread-cpu offload/executor bytes/s p2p-barrier add__1 <lambda> Frame.to_csv"""
PRIVATE = r"""clients/payroll.csv /payroll.csv ./payroll ../clients/x clients\payroll acme/2024/x
    payroll.csv Payroll.csv Payroll.XLSX Payroll.csv_1 payroll.xyz .env ~/payroll C:\payroll
    clients%2Fpayroll s3://bucket file:/payroll db.example.com db.example.com:5432 Acme.com
    DB.Acme.corp dbhost:5432 localhost:80 db:payroll db_example_com db-example-com-5432 ann@dbhost
    10.1.2.3 10_1_2_3 10-1-2-3 10_1_2_3_8786 0x0a010203 ::1 [2001:db8::7]:80 fe80::1%eth0 dead::beef
    2001_db8__7 2001_db8_0_0_0_0_0_7 ec2-10-1-2-3.compute.example.com 3c:22:fb:01:02:03
    C:payroll Acme.de"""


def label(text):
    return Redactor(Manifest("", "complete", ""), []).label(text)


@pytest.mark.parametrize("text", [*ORDINARY.split(), "(other prefixes)"])
def test_ordinary_labels_stay(text):
    assert label(text) == text


@pytest.mark.parametrize("text", [*PRIVATE.split(), "our clients/pay roll.csv"])
def test_files_and_machines_go_whole(text):
    assert label(text) == "…"


@pytest.mark.parametrize(
    ("text", "left"),
    [("ip_10_1_2_3", "ip_…"), ("read_/payroll.csv", "read_…"), ("get db:5432 rows", "get … rows")],
)
def test_the_words_around_them_stay(text, left):
    assert label(text) == left
