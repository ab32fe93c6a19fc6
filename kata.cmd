@echo off
rem ".\kata test 03" is all that a learner needs. The first run sets up .venv.
setlocal DisableDelayedExpansion
if not exist "%~dp0.venv\Scripts\python.exe" goto find_python
"%~dp0.venv\Scripts\python.exe" "%~dp0scripts\launch.py" "%~dp0kata" %*
rem 103 asks for a set-up. A .venv also gives it when its Python is gone, and 106 when half made.
if not %errorlevel%==103 if not %errorlevel%==106 exit /b %errorlevel%

:find_python
rem Any Python 3 will do to start with. Each is tried, since "python" may only lead to the Store.
set "starter="
if exist "%~dp0.venv\pyvenv.cfg" for /f "usebackq tokens=1,2,*" %%a in ("%~dp0.venv\pyvenv.cfg") do (
    if "%%a"=="home" call :try "%%c\python.exe"
)
if not defined starter if defined PYTHON call :try "%PYTHON%"
if not defined starter call :try py
if not defined starter call :try python
if not defined starter call :try python3
if not defined starter goto no_python
"%starter%" "%~dp0scripts\launch.py" "%~dp0kata" %*
exit /b %errorlevel%

:try
"%~1" -c "import sys; sys.exit(40 + sys.version_info[0])" >nul 2>nul
if %errorlevel%==43 set "starter=%~1"
exit /b

:no_python
echo The katas need Python, and none was found. Install Python 3.13, and run this again. 1>&2
exit /b 2
