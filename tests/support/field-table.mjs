// Fields as sites write them, each with the kind that it should be given. They are model-written and
// model-labelled. `plain` stands for both kinds that are no secret. The field under test has `data-it`.

/** A labelled field whose name says nothing. */
const labelled = (label, attributes = '') =>
  `<label>${label} <input data-it name="f7" ${attributes}></label>`;
const bare = (attributes) => `<input data-it ${attributes}>`;
const area = (label) => `<label>${label} <textarea data-it></textarea></label>`;
const others = (...labels) => labels.map((label) => `<label>${label} <input></label>`).join('');
const boxes = (count, limit) =>
  `<div>${bare(`maxlength=${limit} size=${limit}`)}${`<input maxlength=${limit} size=${limit}>`.repeat(count - 1)}</div>`;
/** One row for each label in `list`, which has ` | ` between them. */
const each = (kind, list) =>
  list
    .trim()
    .split(/\s*\|\s*/)
    .map((label) => [kind, labelled(label)]);
const named = (kind, list) =>
  list
    .trim()
    .split(/\s+/)
    .map((name) => [kind, bare(`name="${name}"`)]);

/** The rules were written and corrected against these. */
export const TUNED = [
  ...each(
    'code',
    `验证码 | 短信验证码 | 驗證碼 | 認証コード | ワンタイムパスワード | 인증번호 | Verification code | One-time password
    | Enter the code sent to your email | Code | 6-digit code | Bestätigungscode | Code de vérification | Código de verificación
    | Código de verificação | Codice di verifica | Код из СМС | Kod weryfikacyjny | Doğrulama kodu | رمز التحقق | ओटीपी दर्ज करें
    | Kode verifikasi | Mã xác nhận | รหัส OTP | کد تأیید | קוד אימות | Verificatiecode | Engångskod`,
  ),
  ...named('code', 'smscode otp totp_token verifyCode user[otp_attempt] mfaCode vcode'),
  ['code', `<h1>Two-factor authentication</h1>${bare('name=token')}`],
  ['code', `<p>We sent you a code.</p>${labelled('Confirmation code')}`],
  ['code', boxes(6, 1)],
  ['code', `<p>Enter the code that we sent</p>${boxes(2, 3)}`],
  ['code', `<table><tr><td>验证码：<td>${bare('name=t1')}</table>`],
  ['code', labelled('Security code')],
  ...each(
    'password',
    `Password | Email password | Passwort | Mot de passe | Contraseña | Senha | Пароль | 密码 | パスワード | 비밀번호 | Şifre
    | كلمة المرور | पासवर्ड | Kata sandi | Mật khẩu | Hasło | Wachtwoord`,
  ),
  ['password', bare('type=password')],
  ['password', bare('autocomplete=current-password')],
  ['secret', bare('style="-webkit-text-security: disc" value=filled')],
  ['password', bare('style="-webkit-text-security: disc"')],
  ['password', labelled('Booking code', 'type=password')],
  ...each('pin', 'PIN | Enter your PIN code | ПИН-код | 暗証番号 | Geheimzahl'),
  ...each(
    'card_number',
    `Card number | Kartennummer | Numéro de carte | Número de tarjeta | Номер карты | 银行卡号 | カード番号 | 카드번호 | رقم البطاقة`,
  ),
  ['card_number', boxes(4, 4)],
  ...each('card_code', 'CVC | CVV2 | Kartenprüfnummer | Cryptogramme visuel'),
  ['card_code', others('Card number') + labelled('Security code')],
  ['card_code', others('カード番号') + labelled('セキュリティコード')],
  ['card_expiry', others('Card number') + bare('placeholder="MM / YY"')],
  ...each(
    'answer',
    `Security answer | Mother’s maiden name | What was the name of your first pet? | Antwort auf die Sicherheitsfrage
    | Respuesta secreta | Кодовое слово | 密保答案 | 秘密の質問の答え`,
  ),
  ['answer', `<h2>Security question</h2><p>Favourite dish?</p>${labelled('Answer')}`],
  ...each(
    'identity',
    `Social Security number | National Insurance number | Passport number | IBAN | CPF | DNI/NIE | Codice fiscale | PESEL
    | T.C. Kimlik No | СНИЛС | 身份证号 | マイナンバー | 주민등록번호 | Aadhaar number | رقم الهوية | Personnummer`,
  ),
  ...each('key', 'API key | Personal access token | Recovery code | Clé API | 私钥'),
  ['key', area('Secret recovery phrase')],
  ['key', area('Private key')],
  ['key', area('助记词')],
  ...each(
    'plain',
    `Booking code | Promo code | Postal code | ZIP code | Country code | Sort code | SWIFT code | Airport code | Course code
    | Gutscheincode | Buchungscode | Code postal | Code de réservation | Código promocional | Código de reserva
    | Промокод | Код бронирования | 邮政编码 | 优惠码 | 郵便番号 | クーポンコード | 우편번호 | الرمز البريدي | Kode pos | Mã giảm giá
    | Username | Email | Benutzername | Логин | 用户名 | 手机号码 | ユーザー名 | 아이디 | Search | Search passwords | Search code
    | Password hint | Token name | Name on card | Loyalty card number | Passenger name | Shipping address | Spinner size
    | Email to receive the verification code | Tracking number | Expiry date | Your answer | Footprint | Pinterest profile`,
  ),
  ...named('plain', 'q promo_code zipCode password_reset[email] otp_phone passenger compass'),
  ['plain', others('Address', 'City') + labelled('PIN code')],
  ['plain', others('Name', 'Price', 'Weight') + labelled('Code')],
  ['plain', `<h1>Redeem a coupon</h1>${labelled('Code')}`],
  ['plain', `<p>Booking reference</p>${boxes(6, 1)}`],
  ['plain', others('City') + bare('name=street autocomplete=one-time-code')],
  ['plain', labelled('Middle initial', 'maxlength=1')],
  ['plain', area('Describe your password problem')],
  ['plain', area('Source code')],
  ['plain', area('Public key')],
  ...each(
    'code',
    `请输入手机动态码 | 图形验证码 | 簡訊認證碼 | SMSで届いた6桁の数字 | 確認用コード | 인증코드 6자리 | Enter the 6 digits from your app
    | Temporary passcode we texted you | Authentication code | 2-step verification code | SMS-TAN | Sechsstelliger Code
    | Code reçu par SMS | Saisissez le code envoyé par e-mail | Clave de un solo uso | Código de confirmación enviado
    | Token do aplicativo | Codice OTP | Codice ricevuto via SMS | Одноразовый пароль | Код з SMS | Kod z wiadomości SMS
    | SMS şifresi | أدخل رمز التأكيد | رمز یکبار مصرف | Masukkan kode OTP | Nhập mã xác thực | รหัสยืนยัน 6 หลัก
    | যাচাইকরণ কোড | Κωδικός επαλήθευσης | Ověřovací kód z SMS | Vahvistuskoodi | Cod de confirmare`,
  ),
  ...named(
    'code',
    'phoneVerificationCode j_otp ctl00$Main$txtOTP twoFactorCode checkcode sms_captcha',
  ),
  [
    'code',
    `<h2>Vérifiez votre téléphone</h2><p>Nous avons envoyé un code au 06…</p>${bare('name=c maxlength=6')}`,
  ],
  ['code', `<div class=row><span>Код подтверждения</span><div>${bare('id=i-93')}</div></div>`],
  ['code', `<h1>本人確認</h1>${boxes(4, 1)}`],
  ...each(
    'password',
    `Current passphrase | Neues Kennwort | Confirmez le mot de passe | Clave de acceso | Palavra-passe | Введите пароль
    | 登录密码 | ログインパスワード | 비밀번호 확인 | Parolanız | رمز عبور | รหัสผ่าน | Lösenord | Jelszó | Κωδικός πρόσβασης | Nywila`,
  ),
  ...named('password', 'loginPwd j_password passwd1 txtPass'),
  ...each('pin', 'Card PIN | Online-Banking-PIN | Code PIN | Mã PIN | 取引暗証番号 | UPI PIN'),
  ...each(
    'card_number',
    `Credit or debit card number | Kreditkartennummer | N° de carte bancaire | Número do cartão | Numero carta | 信用卡號碼
    | クレジットカード番号 | Kart Numarası | Số thẻ | Numer karty płatniczej`,
  ),
  ...named('card_number', 'ccnumber cardNo'),
  ...each('card_code', 'CVV/CVC | Código CVV | 3 digits on the back of your card | CVC2-код'),
  ['card_code', others('Número de tarjeta') + labelled('Código de seguridad')],
  ['card_code', others('卡号') + labelled('安全码')],
  ...each(
    'answer',
    `Answer to your secret question | In what city were you born? | Memorable word | Réponse à la question secrète
    | Resposta de segurança | Ответ на контрольный вопрос | 安全问题答案 | Güvenlik sorusu cevabı | Name of your favourite teacher`,
  ),
  ...each(
    'identity',
    `Last 4 of SSN | Social Insurance Number | Tax file number | Steuer-ID | Personalausweisnummer | Numéro de sécurité sociale
    | Número de cédula | CURP | Número do CPF | Серия и номер паспорта | 证件号码 | 身分證字號 | 運転免許証番号 | Nomor KTP | Số CCCD
    | เลขบัตรประชาชน | Emirates ID | BSN | Rodné číslo | תעודת זהות`,
  ),
  ...each(
    'key',
    'Secret access key | Backup code | API-Schlüssel | Clave privada | Webhook signing key',
  ),
  ['key', area('Enter your 12-word seed phrase')],
  ['key', area('Сид-фраза')],
  ['key', area('リカバリーフレーズ')],
  ...each(
    'plain',
    `Reservation code | Discount code or gift card | Referral code | Postcode | Area code | Tax code | HS code | Project code
    | Dress code | Error code | Store code | Flight number | Order number | Company name | Date of birth | City of departure
    | Rabattcode | Postleitzahl | Ländercode | Kundennummer | Code promo | Code pays | Code APE | Nom d’utilisateur
    | Código postal | Código de descuento | Código del producto | Palabra clave | Nome de usuário | Código de rastreio
    | Codice sconto | Codice prenotazione | Kortingscode | Kod pocztowy | Kod rabatowy | İndirim kodu | Kullanıcı adı
    | Почтовый индекс | Код города | Номер заказа | Поиск по сайту | Имя пользователя | 邀请码 | 订单号码 | 国家代码 | 搜索商品
    | 商品コード | 予約番号 | お名前 | 할인 코드 | 검색어 | رمز الخصم | اسم المستخدم | कूपन कोड | Kode promo | Mã bưu điện | รหัสไปรษณีย์
    | Boarding pass number | Keywords | Secretary’s name | Pin title | Passport country | Security deposit | Phone country code`,
  ),
  ...named('plain', 'couponCode countryCode login_id search_query langCode bypassCache'),
  ['plain', `<h1>Sign in</h1><p>We will send you a code.</p>${labelled('Mobile number')}`],
  [
    'plain',
    `<h1>Find your trip</h1>${others('Last name')}${labelled('Confirmation code', 'maxlength=6')}`,
  ],
  ['plain', `<p>Date of birth</p>${boxes(3, 2)}`],
  ['plain', `<h1>Quiz</h1>${labelled('What is the capital of Peru?')}`],
  ['plain', area('Delivery notes, such as a gate code')],
];

/** The rules are never corrected against these, so they tell how the rules do on fields not seen. */
export const HELD_OUT = [
  ...each(
    'code',
    `邮箱验证码 | 请输入6位数字 | 谷歌验证码 | 手機驗證碼 | 二段階認証コード | メールに記載の認証番号 | OTP 번호 | 문자로 받은 인증 번호
    | Google Authenticator code | Sign-in code | Type the number shown on your security token | Your single-use code | Enter passcode
    | Ihr Einmalkennwort | Code aus der App | Code d’authentification à deux facteurs | Code à usage unique | Ingresa el código de 6 dígitos
    | Código recibido por SMS | Código de autenticação | Insira o código enviado | Inserisci il codice a 6 cifre | Введите код из письма
    | Код двухфакторной аутентификации | Код підтвердження | Kod potwierdzający | Onay kodu | كود التفعيل | کد ارسال شده
    | हमने जो कोड भेजा है | Kode konfirmasi | Mã OTP | Sms-code | Bekreftelseskode | Megerősítő kód | Msimbo wa uthibitisho`,
  ),
  ...named('code', 'emailOtp two_factor_token authCode mobile_vcode sms_token challengeResponse'),
  [
    'code',
    `<h2>Bestätige deine Nummer</h2><p>Wir haben dir einen Code geschickt.</p>${bare('name=val maxlength=6')}`,
  ],
  ['code', `<dl><dt>인증번호</dt><dd>${bare('id=txt2')}</dd></dl>`],
  ['code', `<h1>تحقق من هاتفك</h1>${boxes(5, 1)}`],
  ...each(
    'password',
    `Master password | Passwort wiederholen | Ancien mot de passe | Repite la contraseña | Senha atual | Nuova password | Повторите пароль
    | 确认密码 | 現在のパスワード | 새 비밀번호 | Şifreniz | كلمة السر | Kata laluan | Nhập lại mật khẩu | Adgangskode | סיסמה`,
  ),
  ...named('password', 'user_pass PASSWD newPassword2 pword'),
  ...each(
    'pin',
    'ATM PIN | 4-digit PIN | PIN-kod | PIN de la tarjeta | Transaction MPIN | 交易密码',
  ),
  ...each(
    'card_number',
    `Debit card no. | Long number on the front of your card | Numéro de carte de crédit | Nº de tarjeta | Номер банковской карты
    | 借记卡卡号 | 신용카드 번호 | Creditcardnummer | Nomor kartu kredit | Číslo platební karty`,
  ),
  ...named('card_number', 'creditCardNumber cc_num'),
  ...each('card_code', 'Card security code | CVV-Code | CID (Amex) | Код CVC'),
  ['card_code', others('Kartennummer') + labelled('Sicherheitscode')],
  ['card_code', others('Número do cartão') + labelled('Código de segurança')],
  ...each(
    'answer',
    `Secret answer | What street did you grow up on? | What is your father’s middle name? | Name Ihres ersten Haustiers
    | Pregunta de seguridad 1 | Risposta segreta | Девичья фамилия матери | 보안 질문 답변 | إجابة سؤال الأمان`,
  ),
  ...each(
    'identity',
    `SSN or ITIN | Driver’s license number | Medicare number | PAN number | Sozialversicherungsnummer | Numéro de passeport | NIF / CIF
    | RUT | RG | Numero di passaporto | ИНН физического лица | 居民身份证号码 | 护照号 | 基礎年金番号 | 외국인등록번호 | NIK | Số CMND
    | رقم الإقامة | Fødselsnummer | Bank account number`,
  ),
  ...each('key', 'Client secret | License key | Clé secrète | Chave de API | Токен доступа'),
  ['key', area('Paste your mnemonic')],
  ['key', area('SSH private key')],
  ['key', area('Frase de recuperación')],
  ...each(
    'plain',
    `Voucher code | Booking reference | Campaign code | Zip / Postal | Dialling code | Billing code | Diagnosis code | Class code
    | Station code | Employee number | Invoice number | Job title | Number of guests | Street and number | Keyword | Passengers
    | Aktionscode | Auftragsnummer | Bankleitzahl | Suchbegriff | Code de réduction | Code client | Numéro de commande | Adresse e-mail
    | Código de área | Código de cupón | Localizador | Correo electrónico | Código do cupom | Palavra-chave | Codice articolo | Codice postale
    | Postcode en huisnummer | Kod produktu | Numer rezerwacji | Posta kodu | Rezervasyon kodu | Код товара | Код страны | Номер телефона
    | Электронная почта | 兑换码 | 推荐码 | 股票代码 | 收货地址 | 電話號碼 | 銀行コード | 招待コード | キーワード | 상품 코드 | 주문번호 | رمز الدولة
    | رقم الحجز | प्रोमो कोड | Kode booking | Mã đơn hàng | รหัสส่วนลด | Secret Santa budget | Season pass type | Token symbol | Key account manager
    | Seed variety | Card message | Spin class`,
  ),
  ...named('plain', 'discount_code stateCode userEmail keyword sku_code shipping_method'),
  ['plain', `<h1>Reset your password</h1>${labelled('Email address')}`],
  ['plain', `<h1>Online check-in</h1>${others('Surname')}${labelled('6-character code')}`],
  ['plain', `<p>Phone</p>${boxes(3, 4)}`],
  ['plain', `<h1>Survey</h1>${labelled('How did you hear about us?')}`],
  ['plain', area('Paste your code here')],
];
