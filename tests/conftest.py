def pytest_addoption(parser):
    parser.addoption("--live", action="store_true", help="run the real agent CLIs against a mock API")
