// The words by which fields and forms are recognised, in the world's main languages.
//
// Each list holds regular expressions, with commas between them. One matches anywhere in a text,
// but `<` and `>` mark the edges of a word. A space may be missing, as it is in a field's name.
// Case and accents do not count.
((/** @type {any} */ probe) => {
  const LETTER =
    '[\\p{sc=Latin}\\p{sc=Cyrillic}\\p{sc=Greek}\\p{sc=Arabic}\\p{sc=Hebrew}\\p{sc=Devanagari}]';

  /** @param {string} text */
  const unaccented = (text) =>
    text
      .normalize('NFKD')
      .replace(/[\u0300-\u036f\u064b-\u0655\u200b-\u200f]/g, '')
      .normalize('NFC')
      .replace(/ı/g, 'i')
      .replace(/[đĐ]/g, 'd')
      .replace(/’/g, "'");

  /** Text as the lists expect it, also of a name such as `user[otpCode]`. @param {...unknown} texts */
  probe.plain = (...texts) =>
    unaccented(texts.join(' '))
      .replace(/([a-z])([A-Z])/g, '$1 $2')
      .replace(/[\s_\-‐‑.[\]$:*]+/g, ' ')
      .toLowerCase()
      .trim();

  /** @param {string} list */
  function anyOf(list) {
    const source = unaccented(list.trim().split(/,\s+/).join('|'))
      .replaceAll(' ', ' ?')
      .replace(/(?<!\(\?)<|>/g, (edge) => (edge === '<' ? `(?<!${LETTER})` : `(?!${LETTER})`));
    return new RegExp(source, 'u');
  }

  const CODE = `(code>|codes>|c[oó]digo|codice|<codi>|<codul>|<cod>|kod(e|u|en|unu)?>|koodi|kód|<код|<κωδικ|<mã>|<رمز|الرمز|كود|<کد>|קוד|कोड|কোড|รหัส|コード|코드|码|碼|<token>|<msimbo>)`;

  probe.words = {
    /** Any code at all. Other words must say whether it is secret. */
    code: anyOf(CODE),
    /** Nothing but "Code", or "Enter your code". */
    bareCode: anyOf(
      `^((please|enter|type|the|your|a|here|ingres[ae]|introduce|el|tu|digite|insira|o|seu|entrez|saisissez|le|votre|inserisci|il|введите|masukkan|nhập|wpisz|请输入|輸入|أدخل) )*${CODE}( (here|eingeben|invoeren|girin|を入力|입력))?$`,
    ),
    /** As in "the 6 digits", where the word "code" is left out. */
    digits: anyOf(`
      [3-8] (digit|chiffres|d[ií]gitos|cifre|stellig|ziffern|cijfer|cyfr|haneli|цифр|значн|أرقام|अंक|angka|chữ số|หลัก|位|桁|자리), (four|six) digit`),
    /** Codes that are secret at a sign-in, and public on a ticket. */
    vagueCode: anyOf(`
      confirm, conferm, activat, attivazione, aktivier, access, zugang, <check, potwierdz, bekräft, доступа, активац, 確認, 确认, 激活, 확인`),
    oneTimeCode: anyOf(`
      <[th]?otp, otp>, <[2m]fa>, <2sv>, <(m|sms|push|photo|chip)?tan>, one time (code|pass|pin|token),
      two (factor|step), authenticator, (verif(y|ication)|auth(entication|orization)?|validat(e|ion)) (code|token|pin),
      (sms|login|sign in|e?mail|text|phone|mobile|msg|device|dynamic|digit|security) (code|token),
      <v code>, <yzm>, yanzhengma, sms (verif|pass|pin|captcha), (token|code) (from|in|do|del|de la) (your |the )?(app|aplica), <veri code,
      (bestätigungs|verifizierungs|verifikations|einmal|sicherheits|anmelde|authentifizierungs|freischalt) (code|passwort|kennwort), stellige.? code,
      code (de |d')(vérification|validation|sécurité|connexion|authentification), usage unique, code (reçu|sms), à \\d chiffres,
      c[oó]di(go)? de (verifica|seguridad|seguran|autentica|valida|acceso|acesso), un solo uso, uso único, clave (dinámica|temporal|sms), código (sms|de \\d d),
      codice (di )?(verifica|sicurezza|autenticazione|sms), monouso, cod(ul)? de (verificare|securitate),
      (verificatie|beveiligings|bevestigings|inlog)code, eenmalige (code|wachtwoord),
      engångs(kod|lösen), engangs(kode|pass), (verifierings|säkerhets|bekreftelses|bekræftelses|sikkerhets)kod, (vahvistus|varmennus)koodi, kertakäyttö,
      kod (weryfik|jednoraz|sms|z sms|autoryz|uwierzyt), jednorazow, ověřovací kód, overovací kód, jednorázov, (ellenőrző|megerősítő|hitelesítő) kód,
      (doğrulama|onay|güvenlik|sms) (kod|şifre), tek kullanımlık,
      код (подтвержд|підтвердж|из (смс|sms|письма|сообщ|прилож)|з (смс|sms)|безопасн|аутентиф|верифик|проверки), одноразов, (проверочный|смс|sms) код,
      κωδικ\\S* (επαλήθευσης|επιβεβαίωσης|μ[ιί]ας χρήσης),
      (رمز|كود) (ال)?(تحقق|تأكيد|تفعيل|أمان|مصادقة), لمرة واحدة, کد (تایید|تأیید|امنیتی|فعال), (یک|يك) بار مصرف, رمز پویا, تصدیقی کوڈ, קוד (ה)?אימות, חד פעמי,
      ओटीपी, सत्यापन कोड, वेरिफ़?िकेशन कोड, ওটিপি, যাচাই\\S* কোড,
      kode (verifikasi|keamanan|autentikasi), kod pengesahan, sekali pakai, mã (xác (minh|nhận|thực)|bảo mật), รหัส(ยืนยัน|ผ่านแบบใช้ครั้งเดียว),
      (验证|驗證|校验|动态|動態|短信|簡訊|認證|认证|安全)(密)?[码碼], 动态口令, 一次性密,
      (認証|確認|検証|セキュリティ)(コード|番号), ワンタイム, (인증|보안|확인) (번호|코드), 일회용`),
    /** Around a field: that a code was sent, or is to be taken from an app. */
    codeWasSent: anyOf(`
      <(sent|texted|emailed)>, <resend>, <verify (it's you|your (identity|e?mail|phone|account|number))>, check your (phone|e?mail|inbox), <sms>, <смс>,
      gesendet, geschickt, envoyé, renvoyer, enviado, enviamos, reenviar, inviato, gestuurd, verzonden, skickat, sendt, lähetetty, lähetimme,
      wysła, zaslali, odeslali, trimis, gönder, отправ, надісла, στείλαμε, أرسلنا, إرسال, المرسل, ارسال, נשלח, שלחנו, भेज, পাঠানো,
      dikirim, mengirim, đã gửi, gửi lại, ส่ง(รหัส|ไป), 发送, 發送, 傳送, 送信(し|さ), 再送, 전송, 발송`),
    /** Codes and numbers that are no secret. */
    reference: anyOf(`
      <zip, <post(al|code| code)>, <promo, coupon, discount, voucher, <gift>, referr, invit, booking, reservation, <pnr>, locator, ticket, flight, airport,
      <order>, invoice, tracking, parcel, shipment, reference, <imei>, serial, barcode, <isbn>, <sku>, product, <item>, country, <area>, <dial, <sort>,
      <swift>, <bic>, <ifsc>, routing, branch, currency, source, colou?r, loyalty, member, library, <rewards?>, frequent,
      postleitzahl, <plz>, gutschein, rabatt, aktions, buchung, bestell, sendungs, länder, vorwahl, kundenkarte,
      réservation, commande, réduction, <suivi>, <pays>, fidélité, parrain, reserva, descuento, desconto, <cup[oó][nm]>, pedido, seguimiento, rastre, <país>, <cep>,
      prenotazion, sconto, <ordine>, postale, <cap>, korting, boeking, pocztow, rabatow, rezerw, rezerv, posta kod, indirim, kupon,
      промо, индекс, індекс, почтов, бронир, бронюв, заказ, замовл, скидк, купон, страны, трек,
      بريدي, خصم, حجز, ترويجي, الدولة, پستی, تخفیف, מיקוד, קופון, הזמנה, कूपन, बुकिंग, डाक, kode pos, pemesanan, giảm giá, khuyến mãi, bưu, đặt (chỗ|phòng), đơn hàng,
      ไปรษณีย์, ส่วนลด, การจอง, 邮政, 邮编, 郵遞, 优惠, 優惠, 折扣, 邀请, 邀請, 订单, 訂單, 预订, 訂位, 快递, 运单, 区号, 国家, 会员, 會員,
      郵便, クーポン, 予約, 注文, 招待, 商品, 会員, 우편, 쿠폰, 할인, 예약, 주문, 추천인, 운송장`),
    password: anyOf(`
      pass (word|phrase|code), (?<!(boarding|bus|day|season) )<pass>, passwd, pwd, <pw>, <psw, <secret>, <mima>,
      passwort, kennwort, mot de passe, <mdp>, code secret, contraseña, contrasenya, (?<!palabras? )<clave>, <senha>, palavra passe, parola d'ordine, <parol[aă](n\\S*)?>, wachtwoord,
      lösenord, passord, adgangskode, kodeord, salasana, hasło, <heslo>, jelszó, lozink, <geslo>, <şifre, slaptažod, <parole>, pasfhocal, focal faire, парол, κωδικ\\S* πρόσβασης, συνθηματικ,
      كلم[ةه] (ال)?(مرور|سر), رمز عبور, گذرواژه, پاس ورڈ, סיסמ, पासवर्ड, পাসওয়ার্ড, கடவுச்சொல், kata (sandi|laluan), nenosiri, nywila, mật khẩu, รหัสผ่าน,
      密码, 密碼, 口令, パスワード, 비밀 번호, 암호, 패스워드`),
    pin: anyOf(`
      <[mt]?pin>, <pin (code|kod|number), <puk>, <nip>.*(tarjeta|carte|dígitos|chiffres), geheimzahl, code confidentiel, <пин>, <пін>, الرقم السري, קוד סודי, पिन, 暗証番号, 支付密码`),
    cardNumber: anyOf(`
      (card|<cc) (num|no>|nr>|#), (credit|debit|payment) card$, ^card$, karten (nummer|nr), (numéro|n[°o]) de (la |votre )?carte, número d[aeo] (la |tu |seu )?(tarjeta|cartão),
      numero (della |di )?carta, kaartnummer, kortnummer, kortin numero, numer karty, číslo karty, kártyaszám, număr(ul)? card, kart numarası,
      номер (банковской )?карт, αριθμός κάρτας, رقم (ال)?بطاقة, شماره کارت, מספר (ה)?כרטיס, कार्ड (नंबर|संख्या), কার্ড নম্বর, nomor kartu, nombor kad, số thẻ, (หมาย)?เลข(ที่)?บัตร,
      卡号, 卡號, カード番号, 카드 번호`),
    cardCode: anyOf(`
      <cv[vcn]>, cv[vc]>, <csc>, <ccv>, card (code|verification|security), back of (the |your )?card, rückseite der karte, dos de (la|votre) carte, (reverso|verso) d, обороте карты, prüf(nummer|ziffer), cryptogramme, 背面, 카드 뒷면`),
    /** A "security code" is a card's where there is a card, and otherwise a one-time code. */
    security: anyOf(`
      secur, sicur, segur, sicherheit, beveilig, säkerhet, sikkerhet, güvenlik, безопасн, أمان, امنیتی, keamanan, bảo mật, 安全, セキュリティ, 보안`),
    expiry: anyOf(`
      expir, <exp>, valid (thru|until), <mm / (yy|aa|jj|rr|гг), gültig, ablauf, caducidad, vencim, validade, scadenza, vervaldatum, ważności, son kullanma,
      срок действия, انتهاء, 有效期, 有効期限, 유효 기간, berlaku, hết hạn`),
    answer: anyOf(`
      (security|secret|challenge|recovery) (answer|question), <sec (answer|ans>), memorable (word|information|date|place), maiden name, (first|childhood) (pet|school|car|teacher|nickname), were you born, (name of|was) your (favou?rite|first|oldest|best),
      sicherheits(frage|antwort), geheim(frage|antwort), mädchenname, (question|réponse) (secrète|de sécurité), nom de jeune fille,
      (pregunta|respuesta|pergunta|resposta) (secreta|de segur), (domanda|risposta) (segreta|di sicurezza), (beveiligings|geheime )vraag, pytanie (pomocnicze|bezpiecz),
      (güvenlik|gizli) soru, (секретн|контрольн)\\S* (вопрос|ответ|слово), кодовое слово, девичья фамилия, سؤال (ال)?(أمان|سري), שאלת (ה)?אבטחה, सुरक्षा (प्रश्न|उत्तर),
      pertanyaan (keamanan|rahasia), câu hỏi (bảo mật|bí mật), 密保, 安全(问题|問題), 秘密の(質問|答え), 合言葉, 보안 질문`),
    anyAnswer: anyOf(`
      answer, antwort, réponse, respuesta, resposta, risposta, antwoord, odpowied, cevap, cevab, yanıt, ответ, إجابة, תשובה, उत्तर, jawaban, trả lời, 答案, 答え, 回答, 답변, \\?$`),
    identity: anyOf(`
      <ssn>, social (security|insurance), national (id|insurance), <nino>, tax (id|file|payer), <i?tin>, passport (n|id|#), ^passport$, (driver'?s?|driving) licen[cs]e,
      <id (card|number), identity (card|number), (government|emirates|civil|state|citizen|voter|resident|personal) id>, führerschein, permis de conduire, licencia de conducir, водительск, 免許証, 驾驶证, 운전 면허, <nric>, <hkid>, <cnic>, <iban>, bank account, account (number|no>), aadhaa?r, <pan (card|number|no>),
      steuer (id|nummer), ausweis, sozialversicherung, reisepass, kontonummer, <ahv>, sécurité sociale, numéro (fiscal|de passeport), carte d'identité,
      <dni>, <nif>, <curp>, <rfc>, <rut>, <cuil>, cédula, seguridad social, pasaporte, passaporte, documento de identi, <cpf>, codice fiscale, passaporto, carta d'identità,
      <bsn>, burgerservice, rijksregister, personnummer, fødselsnummer, <cpr>, henkilötunnus, <pesel>, rodné číslo, <cnp>, kimlik (no|num), <tckn>,
      снилс, <инн>, <іпн>, паспорт, <αφμ>, <αμκα>, رقم (ال)?(هوية|إقامة|جواز|قومي|وطني), الرقم (ال)?(قومي|وطني), بطاقة الهوية, کد ملی, תעודת זהות, מספר זהות, आधार, জাতীয় পরিচয়,
      <nik>, <ktp>, kad pengenalan, <cccd>, <cmnd>, căn cước, บัตรประ(จำตัวประ)?ชาชน, 身份证, 身分證, 身份證, 证件号, 护照, 護照, マイナンバー, 個人番号, 旅券番号, 口座番号, 주민 (등록)? 번호, 여권 번호, 계좌 번호`),
    key: anyOf(`
      (api|private|secret|access|licen[cs]e|product|recovery|encryption|signing) key, (api|access|auth|bearer|bot|refresh|scratch) token, client secret,
      (recovery|seed|secret|backup) (phrase|words|code), mnemonic, <seed>,
      (api|privater|lizenz|geheimer) schlüssel, wiederherstellungs, clé (d')?(api|privée|secrète), (phrase|code|clé) de (récupération|secours),
      (clave|chave|llave) (de )?(api|privada|secreta), frase (semilla|semente), (frase|código|clave|chave) de (recupera|respaldo), chiave (api|privata), (frase|codice) di recupero, herstel(code|zin),
      klucz (api|prywatny), kurtarma (kodu|ifadesi), (api|özel) anahtar, (приватный|закрытый|секретный|api) ключ, (сид|секретная|мнемоническая) фраза, (код|фраза) восстановления, резервный код,
      المفتاح الخاص, (عبارة|رمز) (ال)?استرداد, frasa pemulihan, cụm từ khôi phục, 私钥, 私鑰, 密钥, 金鑰, 助记词, 助記詞, 恢复码, 备用码, 秘密鍵, api キー, シードフレーズ, (リカバリー?|バックアップ)(フレーズ|コード), 개인 키, api 키, 복구 (코드|구문|문구)`),
    /** What names an account at a sign-in. */
    username: anyOf(`
      user (name|id), <user$, e mail, <mail$, <login$, <login (id|name), identifi(er|ant), phone, <mobile, <tel$, account (name|id),
      benutzer, <nutzer, utilisateur, courriel, usuario, utilizador, <correo, <utente, gebruikersnaam, användarnamn, brukernavn, brugernavn, käyttäjä, użytkownik, uživatel, felhasználó,
      kullanıcı, e posta, telefon, teléfono, celular, логин, пользовател, користувач, почта, телефон, اسم المستخدم, البريد الإلكتروني, نام کاربری, שם משתמש, उपयोगकर्ता, ईमेल,
      nama pengguna, tên đăng nhập, ชื่อผู้ใช้, อีเมล, 用户名, 使用者名稱, 账号, 帐号, 帳號, 邮箱, 手机号, ユーザー?(名|id), ログイン id, メールアドレス, 아이디, 이메일, 사용자`),
    /** An address to which something secret will be sent, as in "Email for the reset code". */
    recipient: anyOf(`
      ^(enter )?(your )?(e mail|phone|mobile|user name)( address| number)? <(for|to|where)>`),
    search: anyOf(`
      search, <filter>, ^q$, <query>, <suche, recherche, <buscar, búsqueda, pesquis, <cerca>, zoek, <sök>, szukaj, поиск, пошук, بحث, جستجو, חיפוש, खोज, <cari>, tìm kiếm, ค้นหา, 搜索, 搜尋, 検索, 검색`),
    /** What is only about a secret, such as its name or a hint. */
    aboutSecret: anyOf(`
      (password|key|token|secret|<pin) (hint|name|label|title|description|length), public key, name on (the )?card, card holder (name|$)`),
    address: anyOf(`
      address, street, <city>, <state>, district, landmark, delivery, पता, शहर`),

    signIn: anyOf(`
      ^[^\\p{L}]*(please )?((sign|log) (in|on)>|anmeld|einloggen|se connecter|connexion|iniciar sesi|inicia sesi|entrar>|iniciar sess|accedi|inloggen|aanmelden|logga in|logg? in[nd]|kirjaudu sisään|zaloguj|přihlásit|giriş|oturum aç|войти|вход>|увійти|вхід>|تسجيل الدخول|ورود|התחבר|साइन इन|लॉग इन|masuk>|đăng nhập|เข้าสู่ระบบ|登录|登入|ログイン|サインイン|로그인)`),
    signUp: anyOf(`
      ^[^\\p{L}]*(sign up|regist|join|create (an |your |my )?account|subscribe|konto erstellen|s'inscrire|créer un compte|crear (una )?cuenta|criar conta|cadastr|зарегистр|регистрация|注册|註冊|新規登録|회원 가입)`),
    signOut: anyOf(`
      (sign|log) (out|off)>, abmelden, déconne, cerrar sesión, <sair>, <esci>, uitloggen, afmelden, wyloguj, çıkış, выйти, выход, تسجيل الخروج, keluar, đăng xuất, 退出, 登出, ログアウト, サインアウト, 로그아웃`),
    /** On the button that sends a form. */
    submit: anyOf(
      `
      ^[^\\p{L}]*(verify|continue|next>|submit|confirm|send>|done>|ok>|go>|enter>|proceed|validate|authenticate|authori[sz]e|unlock|check>|pay>|buy>|place (your )?order|complete|
      weiter|bestätig|absenden|senden|prüfen|überprüf|verifizier|(jetzt )?(be)?zahlen|vérifier|valider|suivant|envoyer|payer|verific|continu|siguiente|enviar|pagar|próximo|avançar|avanti|conferma|invia>|paga>|
      volgende|doorgaan|bevestig|verifi|betalen|nästa|fortsätt|bekräfta|neste|næste|jatka|vahvista|dalej|potwierd|zweryfikuj|zapłać|pokračovat|ověřit|devam|doğrula|onayla|ileri|
      далее|продолжить|подтвердить|проверить|отправить|оплатить|далі|продовжити|підтвердити|تحقق|تأكيد|متابعة|التالي|تایید|ادامه|המשך|אימות|सत्यापित|जारी|lanjut|kirim>|tiếp|xác (minh|nhận)|ยืนยัน|ถัดไป|
      验证|驗證|确认|確認|确定|確定|提交|下一步|继续|繼續|支付|次へ|送信|続行|続ける|認証|확인|다음|계속|인증|결제)`.replace(
        /\n */g,
        '',
      ),
    ),
    /** On a button or a link that is not the plain way to send a form. */
    otherWay: anyOf(`
      again, <re ?send, <new (code|link|one|sms), another, <other>, different, instead, <(with|via|using)>(?! (your )?(password|e ?mail|code|card)$), <(as|by)>, later, forgot, recover, backup, passkey, <sso>, cancel, <back>, <skip, <help, trouble, <(text|call|email) me>, <send (me )?(a |an |the )?(sms|text|e ?mail|link),
      erneut, <neue, ander, <mit>, vergessen, abbrechen, zurück, renvoyer, nouveau, autre, <avec>, oublié, annuler, retour, reenviar, nuev[oa], nov[oa], <otr[oa], outr[oa], <co[nm]>, olvid, esquec, volver, voltar, di nuovo, annulla, indietro,
      opnieuw, <met>, annuleren, ponownie, anuluj, tekrar, iptal, повторно, ещё раз, снова, друг, через, забыли, отмен, назад, إعادة, إلغاء, ulang, gửi lại, 重新, 重发, 其他, 取消, 返回, 忘记, 再送, 別の, キャンセル, 戻る, 재전송, 다시, 다른, 취소`),
    /** Beside a code's field, on a button that asks for one. */
    sendCode: anyOf(`
      ^(send|get|request) (me )?(a |the )?(\\S+ )?(code|otp)$, code (senden|anfordern), envoyer (le|un) code, enviar (el |um |o )?código, (отправить|получить) код`),
    /** On what is no way on. */
    noChoice: anyOf(`
      terms, privacy, cookie, legal, imprint, impressum, datenschutz, conditions, confidentialité, privacidad, learn more, ^(close|clear|copy|paste|home|menu|english)$, ^(show|hide|toggle)>`),
    reveal: anyOf(`
      ^(show|hide|reveal|toggle)>, anzeigen, verbergen, afficher, masquer, mostra, ocultar, показать, скрыть, 显示, 表示`),
    recovery: anyOf(`
      (recovery|backup|scratch|emergency) (code|token|key), wiederherstellungs, de (récupération|secours), de (recupera|respaldo), di recupero, herstelcode, восстановления, резервный, 恢复码, 备用码, リカバリー, バックアップ, 복구`),
    /** In a form's error, where nothing else marks it as one. */
    error: anyOf(
      `
      ^(?!.*<(if|wenn|falls|si|se|если)>).*(incorrect|invalid|wrong|not (correct|valid|right|recogni[sz]ed)|(n't|not) (match|work)|isn't (right|correct|valid)|has expired|code expired|too many|failed|declined|try again|
      falsch|ungültig|abgelaufen|erroné|expiré|inválid|incorret|errat[oa]|non valid|onjuist|ongeldig|felaktig|nieprawidłow|błędn|hatalı|geçersiz|неверн|неправильн|невірн|غير صحيح|salah|không (đúng|hợp lệ)|错误|錯誤|无效|不正确|正しくありません|無効|올바르지|잘못)`.replace(
        /\n */g,
        '',
      ),
    ),
    /** On a page that has taken a form away, and let nobody in. */
    refusal: anyOf(`
      (incorrect|invalid|wrong|expired) (\\S+ )?(code|password|credentials|token|login), (code|password|token|session) (is |was |has )?(incorrect|invalid|wrong|expired), ^(incorrect|invalid|wrong|denied|forbidden),
      too many (\\S+ )?(attempts|tries|requests), account (is |was |has been )?(temporarily )?(locked|suspended|blocked|disabled), (sign in|log ?in|verification|authentication|payment) (has )?failed, access denied, (card|payment) (was )?declined,
      something went wrong, an? (\\S+ )?error (has )?occurred, fehler (ist )?aufgetreten, une erreur (est survenue|s.est produite), algo salió mal, algo deu errado, что.то пошло не так,
      zu viele, gesperrt, falscher code, trop de tentatives, code incorrect, demasiados intentos, código (incorrecto|inválido), muitas tentativas, слишком много, неверный (код|пароль), заблокирован, 验证码错误, 次数过多, ロックされ`),
    goodNews: anyOf(`
      success, <(sent|verified|accepted|welcome)>, on its way, thank, (checking|verifying|signing|redirecting|loading)>, please wait, erfolgreich, gesendet, envoyé, enviado, inviato, отправлен, 成功, 已发送, 送信しました`),
    /** What someone does to an account that they are signed in to. */
    manage: anyOf(`
      <(delete|deletion|remove|deactivate|disable|change|update|save|transfer|revoke|erase|turn off|settings)>, close (my |your )?account, (set|reset|new) (a |your )?(new )?password,
      lösch, ändern, speichern, aktualisieren, einstellungen, supprim, suppression, modifier, changer, enregistrer, paramètres, elimin, borrar, cambi, guardar, actualizar, excluir, alterar, <salva, apagar,
      verwijder, wijzig, opslaan, usuń, zmień, zapisz, <sil>, değiştir, kaydet, удал, измен, сменить, сохран, настройки, видал, حذف, تغيير, حفظ, מחיק, हटाए, बदलें, hapus, <ubah>, simpan, <xóa>, thay đổi, ลบบัญชี,
      删除, 刪除, 注销账, 修改, 更改, 保存, 儲存, 削除, 退会, 変更, 삭제, 탈퇴, 변경, 저장`),
  };
})(/** @type {any} */ (globalThis).handback);
