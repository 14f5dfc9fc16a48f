"""How often a simulated study reports a slice: with none to find, and with one planted.

A patient's cases look alike and fail together. For comparison, the same search also shuffles single
cases in place of patients.
"""

from pathlib import Path

import pandas as pd
from harness import argument_parser, report

from tests.support.slice_simulations import DESIGNS, reporting_rate

PLANTED_LOG_ODDS = 3.5


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--studies", type=int, default=1000, help="a tenth for the comparisons")
    parser.add_argument("--out", type=Path, help="a CSV, with a row for each design")
    arguments = parser.parse_args()

    studies, few = arguments.studies, max(arguments.studies // 10, 1)
    rates = {
        design: {
            "false slice": reporting_rate(design, studies),
            "false slice, shuffling cases": reporting_rate(design, few, by_patient=False),
            "any slice, with one planted": reporting_rate(design, few, PLANTED_LOG_ODDS),
        }
        for design in DESIGNS
    }
    if arguments.out:
        pd.DataFrame(rates).T.to_csv(arguments.out, index_label="patients")
    report(rates, arguments.json)


if __name__ == "__main__":
    main()
