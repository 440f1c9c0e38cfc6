"""What a file's name says that it holds."""

SPREADSHEETS = {".xlsx": "openpyxl", ".xlsm": "openpyxl", ".xls": "xlrd", ".ods": "odf"}  # with their engines
ARROW = {".parquet": "Parquet", ".pq": "Parquet", ".feather": "Feather", ".arrow": "Feather"}
READSTAT = {  # with the program, and the function of pyreadstat
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
R = (".rds", ".rda", ".rdata")
COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
# Known formats that nothing here reads or writes.
OTHERS = (
    *(".7z", ".rar", ".tar", ".tgz", ".zst", ".lz4", ".xlsb", ".numbers", ".sas7bcat", ".jmp", ".mtw", ".omv", ".jasp"),
    *(".db", ".sqlite", ".h5", ".hdf5", ".mat", ".nc", ".npy", ".npz", ".orc", ".fst", ".qs", ".pickle", ".pkl"),
    *(
        ".jsonl",
        ".xml",
        ".yaml",
        ".yml",
        ".html",
        ".htm",
        ".md",
        ".tex",
        ".rtf",
        ".doc",
        ".docx",
        ".pdf",
        ".png",
        ".svg",
    ),
)
NOT_TEXT = (*SPREADSHEETS, *ARROW, *READSTAT, *R, *COMPRESSED, *OTHERS)
READABLE = "delimited text (plain, .gz, .bz2, .xz or .zip), Excel, .ods, Parquet, Feather, Stata, SPSS, SAS and R files"
